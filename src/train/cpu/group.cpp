#include "train/cpu/group.h"

#include "core/error.h"
#include "model/readout.h"

namespace dpsinter::train {

template <typename T>
Group<T>::Group(const LoadedModel<T>& loaded)
    : BatchPass(*loaded.model), loaded_(loaded), net_(*loaded.kernels, loaded.traces) {
  std::size_t column = 0;
  for (const LoadedBlock<T>& block : loaded.blocks) {
    blocks_.push_back(std::visit([&](const auto& family) { return make_pass(block, family); },
                                 block.block->family));
    columns_.push_back(std::exchange(column, column + block.block->outputs()));
  }
}

template <typename T>
void Group<T>::predict(const Batch& batch, std::span<const Scene> scenes,
                       std::span<const std::size_t> types, std::span<const Centre> centres,
                       std::span<Result> results) {
  batch_ = &batch;
  results_ = results;
  shares_.assign(centres.size(), {});
  run(scenes, types, centres);
}

template <typename T>
void Group<T>::gather(std::size_t row) {
  try {
    BatchPass::gather(row);
  } catch (const Error& error) {
    const Example& example = (*batch_)[centres_[row].scene];
    fail("{}: {}", describe_frame(*example.system, example.index), error.what());
  }
}

template <typename T>
void Group<T>::note_overflow(const Centre& centre, std::span<const Neighbor> /*found*/) {
  ++results_[centre.scene].overflowed_atoms;
}

template <typename T>
void Group<T>::encode() {
  const Head& head = model_.head();
  net_.begin(loaded_.fittings[head.net_index[type()]],
             (head.subtracts_vacuum[type()] ? 2 : 1) * centres_.size(), centres_.size());
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    blocks_[b]->begin(type(), edges_[b]);
    for (const Centre& centre : centres_)
      blocks_[b]->add_centre(scenes_[centre.scene].search->sites());
    blocks_[b]->forward(net_.input(), columns_[b]);
  }
  const Matrix<T>& input = net_.input().value;
  for (std::size_t row = 0; row < input.rows(); ++row)
    write_parameters(centres_[row % centres_.size()], input[row] + model_.descriptor_size());
}

template <typename T>
void Group<T>::run_net(std::span<double> outputs, std::span<double> vacuum) {
  net_.forward();
  const Matrix<T>& output = net_.output().value;
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    std::copy_n(output[row], output.columns(), &outputs[row * output.columns()]);
    vacuum[row] = output.rows() > centres_.size() ? output[centres_.size() + row][0] : 0;
  }
}

template <typename T>
void Group<T>::add_energy(std::size_t row, double energy, double learnt) {
  const Centre& centre = centres_[row];
  const ShortRangeTerm& table = short_range_[row];
  results_[centre.scene].atomic_energy[centre.atom] = energy;
  shares_[row].value = table.network_share();
  // A pair's gradient is linear in the network's energy, with the share's gradient as its slope.
  const auto pairs = table.pairs(learnt);
  const auto raised = table.pairs(learnt + 1);
  const std::vector<Site>& sites = scenes_[centre.scene].search->sites();
  for (std::size_t j = 0; j < pairs.size(); ++j) {
    Edge edge{static_cast<std::uint32_t>(row), sites[pairs[j].site].atom, pairs[j].offset,
              pairs[j].gradient};
    add_force(edge);
    edge.vector = add(raised[j].gradient, pairs[j].gradient, -1);
    shares_[row].edges.push_back(edge);
  }
}

template <typename T>
ValueReadout Group<T>::readout_at(std::size_t row) const {
  const std::size_t outputs = outputs_.size() / centres_.size();
  const std::size_t vectors = vectors_.size() / centres_.size();
  return {model_.head(), type(), outputs_.subspan(row * outputs, outputs),
          std::span(vectors_).subspan(row * vectors, vectors)};
}

// There is no energy, so the way back carries zeros. It sets up what add_gradient() reads.
template <typename T>
bool Group<T>::read_values(std::span<const double> outputs, std::span<double> grad_outputs) {
  outputs_ = outputs;
  vectors_.clear();
  for (std::size_t i = 0; i < 3 * centres_.size() && model_.head().takes_vectors(); ++i) {
    for (std::size_t b = 0; b < blocks_.size(); ++b) {
      const std::size_t channels = model_.blocks[b].vector_channels();
      if (channels == 0) continue;
      const T* vector = blocks_[b]->moments().value[(i % 3 + 1) * centres_.size() + i / 3];
      vectors_.insert(vectors_.end(), vector, vector + channels);
    }
  }
  const std::size_t width = model_.head().width;
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    const Centre& centre = centres_[row];
    readout_at(row).forward(
        std::span(results_[centre.scene].atomic_values).subspan(centre.atom * width, width));
  }
  std::ranges::fill(grad_outputs, 0);
  return true;
}

template <typename T>
void Group<T>::seed_values(std::span<const Sensitivity> by_frame) {
  const std::size_t width = model_.head().width;
  const std::size_t vectors = vectors_.size() / centres_.size();
  std::vector<double> by_outputs(outputs_.size() / centres_.size());
  by_vectors_.resize(vectors_.size());
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    const Centre& centre = centres_[row];
    readout_at(row).backward(
        std::span(by_frame[centre.scene].atomic_values).subspan(centre.atom * width, width),
        by_outputs, std::span(by_vectors_).subspan(row * vectors, vectors));
    std::ranges::copy(by_outputs, net_.output().by_tangent[row]);
  }
}

template <typename T>
void Group<T>::seed_energies(std::span<const Sensitivity> by_frame) {
  const double scale = readout_of(model_.head(), type()).scale;
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    const Sensitivity& by = by_frame[centres_[row].scene];
    double value = (by.energy + by.atomic_energy[centres_[row].atom]) * shares_[row].value;
    for (const Edge& edge : shares_[row].edges)
      value += dot(edge.vector, change_of(edge, by_frame));
    seed(net_.output().by_tangent, row, scale * value);
  }
}

template <typename T>
void Group<T>::seed(Matrix<T>& by_output, std::size_t row, double value) const {
  by_output[row][0] = static_cast<T>(value);
  if (by_output.rows() > centres_.size()) by_output[centres_.size() + row][0] = -by_output[row][0];
}

template <typename T>
void Group<T>::net_backward(std::span<const double> grad_outputs) {
  for (std::size_t row = 0; row < centres_.size(); ++row)
    seed(net_.output().by, row, grad_outputs[row]);
  net_.backward();
}

template <typename T>
void Group<T>::decode() {
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    blocks_[b]->backward(net_.input(), columns_[b]);
    for (const Edge& edge : blocks_[b]->edges) add_force(edge);
  }
}

template <typename T>
void Group<T>::add_force(const Edge& edge) const {
  const Centre& centre = centres_[edge.row];
  Result& result = results_[centre.scene];
  const Vec3 gradient = edge.vector;
  const Vec3 offset = edge.offset;
  for (std::size_t a = 0; a < 3; ++a) {
    result.forces[std::size_t{3} * centre.atom + a] += gradient[a];
    result.forces[std::size_t{3} * edge.atom + a] -= gradient[a];
    for (std::size_t b = 0; b < 3; ++b) result.virial[3 * a + b] -= gradient[a] * offset[b];
  }
}

// The loss's derivative by the edge's gradient.
template <typename T>
Vec3 Group<T>::change_of(const Edge& edge, std::span<const Sensitivity> by_frame) const {
  const Centre& centre = centres_[edge.row];
  const Sensitivity& by = by_frame[centre.scene];
  Vec3 change;
  for (std::size_t a = 0; a < 3; ++a) {
    change[a] =
        by.forces[std::size_t{3} * centre.atom + a] - by.forces[std::size_t{3} * edge.atom + a];
    for (std::size_t b = 0; b < 3; ++b) change[a] -= by.virial[3 * a + b] * edge.offset[b];
  }
  return change;
}

template <typename T>
void Group<T>::add_gradient(std::span<const Sensitivity> by_frame, Gradient<T>& gradient) {
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    for (Edge& edge : blocks_[b]->edges) edge.vector = change_of(edge, by_frame);
    blocks_[b]->tangent(net_.input(), columns_[b]);
  }
  const Matrix<T>& tangent = net_.input().tangent;
  for (std::size_t row = 0; row < centres_.size(); ++row)
    std::fill(tangent[row] + model_.descriptor_size(), tangent[row] + tangent.columns(), T{0});
  net_.tangent();
  if (model_.head().is_energy()) {
    seed_energies(by_frame);
  } else {
    seed_values(by_frame);
  }
  const bool types_train = loaded_.layout->trains(model_.type_input);
  net_.add_gradient(
      gradient.narrow.data(),
      types_train || loaded_.traces || std::ranges::any_of(loaded_.blocks, &LoadedBlock<T>::trains),
      gradient.terms);
  for (std::size_t b = 0, channel = 0; b < blocks_.size(); ++b) {
    const std::size_t channels = by_vectors_.empty() ? 0 : model_.blocks[b].vector_channels();
    const Rows<double> by_vectors{channels == 0 ? nullptr : &by_vectors_[channel],
                                  model_.vector_channels()};
    blocks_[b]->add_gradient(net_.input(), columns_[b], by_vectors, gradient);
    channel += channels;
  }
  if (!types_train) return;
  const std::size_t width = model_.type_input_size();
  T* by_type = &gradient.narrow[loaded_.layout->offset(model_.type_input) + type() * width];
  const Matrix<T>& by_input = net_.input().by_tangent;
  for (std::size_t row = 0; row < by_input.rows(); ++row)
    add_scaled<T>(by_type, by_input[row] + model_.descriptor_size(), 1, width);
}

template <typename T>
void Group<T>::trace(const std::function<bool(Trace::Place, std::size_t)>& wanted,
                     const std::function<void(const Trace&)>& visit) const {
  const auto offer = [&](Trace::Place place, std::size_t index, const Parts<T>& parts) {
    if (!wanted(place, index)) return;
    Trace trace{place, index, type(), parts[0]->columns()};
    const std::array copies = {&trace.value, &trace.by, &trace.tangent, &trace.by_tangent};
    for (std::size_t row = 0; row < parts[0]->rows(); ++row) {
      const Centre& centre = centres_[row % centres_.size()];
      trace.rows.push_back({centre.scene, centre.atom});
      for (std::size_t i = 0; i < parts.size(); ++i)
        copies[i]->insert(copies[i]->end(), (*parts[i])[row], (*parts[i])[row] + trace.columns);
    }
    visit(trace);
  };
  for (std::size_t b = 0; b < blocks_.size(); ++b)
    offer(Trace::Place::moments, b, parts_of(blocks_[b]->moments()));
  for (std::size_t layer = 0; layer < model_.head().net_of(type()).layers.size(); ++layer) {
    offer(Trace::Place::input, layer, net_.input_of(layer));
    offer(Trace::Place::sum, layer, net_.sum_of(layer));
  }
}

template class Group<float>;
template class Group<double>;

}  // namespace dpsinter::train

#include "engine/cuda/chunk_pass.h"

#include "engine/short_range.h"
#include "model/readout.h"
#include "systems/neighbor_grid.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::cuda {

template <typename T>
ChunkPass<T>::Parameters::Parameters(Pool& pool, const Frames& frames) {
  const auto copy = [&](const std::vector<double>& values) {
    return pool.next().copy_of(std::vector<T>(values.begin(), values.end()));
  };
  of_frames = copy(frames.fparam);
  of_atoms = copy(frames.aparam);
}

template <typename T>
std::size_t ChunkPass<T>::bytes_per_row(std::size_t type) {
  std::size_t numbers = numbers_per_row(model_.head().net_of(type), loaded_.learns());
  if (model_.head().subtracts_vacuum[type]) numbers *= 2;
  for (std::size_t block = 0; block < model_.blocks.size(); ++block) {
    const Matrix<T> coefficients = loaded_.curves(block, type).scalar_coefficients;
    numbers += 4 * (coefficients.rows + (loaded_.learns() ? 4 : 2) * coefficients.columns);
  }
  const std::size_t of_edge =
      sizeof(Edge) + sizeof(Vector<T>) + (model_.blocks.size() + 1) * sizeof(Index);
  return numbers * sizeof(T) + most_edges_ * of_edge + lone_bytes_[type];
}

template <typename T>
Slots ChunkPass<T>::select(Slots from, std::size_t groups, double range, Counter* needed) {
  const Slots to{from.edges, pool_.matrix<Index>(run_.count, most_edges_),
                 pool_.next().room<Index>(run_.count)};
  const auto [list, count] = loaded_.groups(groups);
  launch(pool_.device, from.edges.rows,
         Select{from, to, list, count, range * range, overflowed_, chunk_.found.counts, needed});
  return to;
}

// This is all the work that shows whether the chunk fits, so that the host waits once at most.
template <typename T>
void ChunkPass<T>::start(Status* status) {
  pool_.reset(2 * loaded_.options.chunk_bytes);
  blocks_.clear();
  const Edges found{frames_.device_centres + run_.first,
                    pool_.matrix<Edge>(run_.count, most_edges_),
                    pool_.next().room<Index>(run_.count),
                    status != nullptr ? status : pool_.next().zeros<Status>(1)};
  frames_.find_edges(found);
  // The last layer's bias can be large, so unless it trains the readout adds it in float64.
  Readout readout = readout_of(model_.head(), run_.type);
  if (!loaded_.learns()) readout.inner_bias += last_layer_bias(model_.head(), run_.type);
  chunk_ = {
      found, frames_.atoms.frames, pool_.zeros<Vector<T>>(run_.count, most_edges_), {}, readout};
  overflowed_ = pool_.next().zeros<Index>(run_.count);
  Slots seen{found.edges, {}, found.counts};
  if (model_.max_neighbors) seen = select(seen, model_.blocks.size(), HUGE_VAL, nullptr);
  Counter* needed = frames_.needed_sel;
  for (std::size_t block = 0; block < model_.blocks.size(); ++block) {
    blocks_.emplace_back(pool_, loaded_, block, run_.type,
                         select(seen, block, model_.blocks[block].range(), needed), chunk_.vectors,
                         found.status);
    needed += model_.blocks[block].sel.size();
  }
  if (const auto& table = model_.short_range) {
    chunk_.table = loaded_.pair_potential(*table, run_.type);
    chunk_.table.sums = pool_.next().room<PairPotential::Sums>(run_.count);
    chunk_.table.slots = table->from_graph ? blocks_[table->block].slots() : seen;
    launch(pool_.device, found.edges.rows, SumPairs{chunk_.table, found.status});
  }
}

template <typename T>
void ChunkPass<T>::gather_speculatively(Run run, std::size_t most_edges, Status* status) {
  run_ = run;
  most_edges_ = most_edges;
  start(status);
}

template <typename T>
void ChunkPass<T>::report_faults(const Status& status) const {
  const auto high = [](Counter both) { return static_cast<Index>(both >> 32); };
  const auto low = [](Counter both) { return static_cast<Index>(both); };
  if (high(status.most_neighbors) > system_limits::neighbors)
    fail_crowded(frames_.own_number(low(status.most_neighbors)), model_.rcut());
  if (status.collision != 0) {
    fail_at_same_point(frames_.own_number(high(~status.collision)),
                       frames_.own_number(low(~status.collision)));
  }
  if (status.too_close == 0 || status.most_neighbors != 0) return;
  const Index row = high(status.too_close) - 1;
  const Edge edge = download(
      pool_.device, chunk_.found.edges.some_rows(row, 1).data + low(status.too_close), 1)[0];
  fail_inside_table(frames_.own_number(frames_.centres[run_.first + row]),
                    frames_.own_number(edge.atom), std::sqrt(edge.offset.dot(edge.offset)),
                    chunk_.table.start);
}

template <typename T>
Run ChunkPass<T>::gather(Run run, bool all) {
  for (std::size_t most = run.count;;) {
    const std::size_t fitting = loaded_.options.chunk_bytes / bytes_per_row(run.type);
    if (!all) most = std::clamp<std::size_t>(fitting, 1, most);
    const std::size_t chunks = (run.count + most - 1) / most;
    run_ = {run.type, run.first, (run.count + chunks - 1) / chunks};
    start(nullptr);
    const Status status = download(pool_.device, chunk_.found.status, 1)[0];
    report_faults(status);
    if (const std::size_t needed = status.most_neighbors >> 32; needed > 0) {
      most_edges_ = needed + needed / 8;
      continue;
    }
    has_lone_terms_ = status.lone_terms > 0;
    std::size_t bytes = 0;
    for (std::size_t block = 0; block < blocks_.size() && has_lone_terms_; ++block) {
      bytes += blocks_[block].count_lone_terms() * sizeof(T) *
               numbers_per_lone_term(model_.blocks[block], loaded_.trains(block));
    }
    lone_bytes_[run.type] = bytes / run_.count;
    if (all || run_.count == 1 || bytes <= loaded_.options.chunk_bytes) return run_;
    most = run_.count / 2;
  }
}

template <typename T>
template <typename Visit>
void ChunkPass<T>::for_each_block(Matrix<T> input, Visit visit) {
  input = input.some_rows(0, chunk_.vectors.rows);
  Index column = 0;
  for (std::size_t block = 0; block < blocks_.size(); ++block) {
    const auto width = static_cast<Index>(model_.blocks[block].outputs());
    visit(blocks_[block], block, input.some_columns(column, width));
    column += width;
  }
}

template <typename T>
void ChunkPass<T>::fill_parameters(const Parameters& parameters) const {
  auto column = static_cast<Index>(model_.descriptor_size());
  const auto fill = [&](std::size_t width, const T* from, const Index* centres,
                        const Index* frames) {
    const Matrix<T> out = input_.some_columns(column, static_cast<Index>(width));
    launch(pool_.device, out.size(),
           FillColumns<T>{from, out, centres, chunk_.vectors.rows, frames});
    column += out.columns;
  };
  const std::size_t width = model_.type_input_size();
  fill(width, loaded_.weights.of(model_.type_input) + run_.type * width, nullptr, nullptr);
  fill(model_.fparam.size(), parameters.of_frames, chunk_.found.centres, chunk_.frames);
  fill(model_.aparam.size(), parameters.of_atoms, chunk_.found.centres, nullptr);
}

template <typename T>
Matrix<T> ChunkPass<T>::novelty_axes() const {
  const Guard::Region& region = model_.guard.value().regions[run_.type];
  const auto width = static_cast<Index>(region.centre.size());
  return {loaded_.weights.of(region.axes), static_cast<Index>(model_.descriptor_size()), width,
          width};
}

template <typename T>
Novelty<T> ChunkPass<T>::project_novelty() {
  const Guard& guard = model_.guard.value();
  const Matrix<T> axes = novelty_axes();
  const Matrix<T> projected = pool_.matrix<T>(run_.count, axes.columns);
  if (axes.columns > 0)
    multiply(pool_.device, input_.some_rows(0, projected.rows).some_columns(0, axes.rows), axes,
             projected);
  return {chunk_.found, projected, loaded_.weights.of(guard.regions[run_.type].centre),
          loaded_.weights.in_float64(guard.closest) + run_.type * model_.ntypes};
}

template <typename T>
void ChunkPass<T>::screen(const Novelty<T>& novelty, Shares shares) const {
  const Guard::Region& region = model_.guard.value().regions[run_.type];
  const auto count = static_cast<Index>(region.low.size());
  const auto wide = [&](const Array& array) {
    return array.empty() ? nullptr : loaded_.weights.in_float64(array);
  };
  launch(pool_.device, novelty.projected.rows,
         Screen<T>{novelty, input_.some_columns(input_.columns - count, count), wide(region.low),
                   wide(region.high), shares.novelty, shares.shares});
}

template <typename T>
void ChunkPass<T>::predict(const Parameters& parameters, const Outputs& outputs, Shares shares) {
  const Index rows = chunk_.vectors.rows;
  const Network& network = model_.head().net_of(run_.type);
  input_ = model_.head().subtracts_vacuum[run_.type] ? pool_.zeros<T>(2 * rows, model_.input_size())
                                                     : pool_.matrix<T>(rows, model_.input_size());
  for_each_block(input_, [](BlockPass<T>& pass, std::size_t, Matrix<T> own) { pass.forward(own); });
  fill_parameters(parameters);
  const Novelty<T> novelty = model_.guard ? project_novelty() : Novelty<T>();
  if (shares.novelty != nullptr) screen(novelty, shares);

  NetPass<T>& net = net_.emplace(pool_, loaded_.weights, network,
                                 typename NetPass<T>::Options{loaded_.rounds, loaded_.learns()});
  const Matrix<T> energies = net.forward(input_);
  const Matrix<T> by_energies = pool_.matrix<T>(input_.rows, 1);
  launch(pool_.device, rows,
         FinishEnergies<T>{chunk_, energies, by_energies, overflowed_, outputs, shares.shares});
  const Matrix<T> by_input = net.backward(by_energies);
  if (model_.guard && shares.novelty == nullptr) {
    const Matrix<T> axes = novelty_axes();
    launch(pool_.device, rows, NoveltyBack<T>{novelty, shares.shares, chunk_.vectors});
    multiply(pool_.device, novelty.projected, axes,
             by_input.some_rows(0, rows).some_columns(0, axes.rows), Transposed::right,
             /*adds=*/true);
  }
  for_each_block(by_input,
                 [](BlockPass<T>& pass, std::size_t, Matrix<T> own) { pass.backward(own); });
  if (outputs.forces != nullptr) launch(pool_.device, rows, AddForces<T>{chunk_, outputs});
}

template <typename T>
void ChunkPass<T>::copy_descriptors(std::vector<double>& by_atom) const {
  const std::size_t size = model_.descriptor_size();
  const std::vector<T> input = download(pool_.device, input_.data, run_.count * input_.stride);
  for (std::size_t row = 0; row < run_.count; ++row)
    std::copy_n(&input[row * input_.stride], size,
                &by_atom[frames_.centres[run_.first + row] * size]);
}

template <typename T>
void ChunkPass<T>::add_gradient(const Sensitivities& by) {
  launch(pool_.device, chunk_.vectors.size(), Displace<T>{chunk_, by});
  const Matrix<T> moved = pool_.zeros<T>(input_.rows, input_.columns);
  for_each_block(moved, [](BlockPass<T>& pass, std::size_t, Matrix<T> own) { pass.tangent(own); });
  NetPass<T>& net = net_.value();
  net.tangent(moved);
  const Matrix<T> by_energies = pool_.matrix<T>(input_.rows, 1);
  launch(pool_.device, chunk_.vectors.rows, SeedLoss<T>{chunk_, by, by_energies});

  T* by_types = loaded_.weights.gradient_of(model_.type_input);
  const bool to_input = by_types != nullptr || std::ranges::count(loaded_.options.trains, true) > 0;
  const Matrix<T> by_input = net.add_gradient(by_energies, to_input);
  if (!to_input) return;
  for_each_block(by_input, [&](BlockPass<T>& pass, std::size_t block, Matrix<T> own) {
    if (loaded_.trains(block)) pass.add_gradient(own);
  });
  if (by_types == nullptr) return;
  const auto width = static_cast<Index>(model_.type_input_size());
  add_columns(pool_.device,
              by_input.some_columns(static_cast<Index>(model_.descriptor_size()), width),
              by_types + run_.type * width);
}

template class ChunkPass<float>;
template class ChunkPass<double>;

}  // namespace dpsinter::cuda

#include "engine/cpu/engine_pass.h"

#include <algorithm>
#include <numeric>

#include "model/value_readout.h"

namespace dpsinter::cpu {

template <typename T>
EnginePass<T>::EnginePass(const PackedModel<T>& packed)
    : BatchPass<T>(packed.model), packed_(packed) {
  for (const auto& block : packed.blocks) blocks_.push_back({block.encoder->make_pass()});
  if (model_.head().takes_vectors()) vectors_.resize(3 * model_.vector_channels());
}

template <typename T>
void EnginePass<T>::begin(const Scene& scene, const Request& request, std::span<const Share> shares,
                          Result& result) {
  value_weights_ = request.value_weights;
  shares_ = shares;
  scene_ = scene;
  result_ = &result;
  overflowed = 0;
  needed_sel = flat_sel(model_);
}

template <typename T>
void EnginePass<T>::compute(std::span<const Centre> centres, ForceSums& forces) {
  forces_ = &forces;
  clock_.lap();
  this->run({&scene_, 1}, scene_.search->types(), centres);
}

template <typename T>
void EnginePass<T>::end_stage(Stage stage) {
  profile[stage] += clock_.lap();
}

template <typename T>
void EnginePass<T>::note_overflow(const Centre& /*centre*/, std::span<const Neighbor> found) {
  ++overflowed;
  make_room(model_, found, needed_sel);
}

template <typename T>
Rows<T> EnginePass<T>::features_in(Buffer<T>& buffer, std::size_t block) const {
  return rows_in(buffer, 4 * round_up(centres_.size(), tile_centres),
                 model_.blocks[block].channels);
}

template <typename T>
Rows<T> EnginePass<T>::input_in(Buffer<T>& buffer) const {
  return rows_in(buffer, centres_.size(), packed_.columns);
}

template <typename T>
void EnginePass<T>::set_parameters(Rows<T> input) const {
  if (packed_.columns == packed_.descriptor_columns) return;
  for (std::size_t row = 0; row < centres_.size(); ++row)
    this->write_parameters(centres_[row], input[row] + packed_.descriptor_columns);
}

template <typename T>
void EnginePass<T>::copy_descriptors(Rows<T> input) const {
  const std::size_t size = model_.descriptor_size();
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    double* out = &result_->descriptor[centres_[row].atom * size];
    for (std::size_t i = 0; i < size; ++i) out[i] = input[row][packed_.column_of[i]];
  }
}

template <typename T>
void EnginePass<T>::encode() {
  const Rows<T> input = input_in(input_);
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const auto& block = packed_.blocks[b];
    const Rows<T> features = features_in(blocks_[b].features, b);
    blocks_[b].encoder->forward(this->type(), edges_[b], features);
    end_stage(Stage::encoder);
    block.descriptor.forward(this->type(), features, centres_.size(),
                             input.from_column(block.first_column));
    end_stage(Stage::descriptor);
  }
  set_parameters(input);
  if (shares_.empty() && !result_->descriptor.empty()) copy_descriptors(input);
}

template <typename T>
void EnginePass<T>::score_novelty() {
  novelty_.assign(centres_.size(), full_novelty);
  if (const NoveltyScore<T>* score = packed_.novelty_of(this->type()))
    score->forward(input_in(input_), edges_[packed_.widest_block], novelty_, novelty_work_);
}

template <typename T>
bool EnginePass<T>::screen(std::span<double> weights) {
  score_novelty();
  bool wanted = false;
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    result_->guard_weights[centres_[row].atom] = novelty_[row];
    weights[row] = packed_.takes_all || is_familiar(novelty_[row]) ? 1 : 0;
    wanted |= packed_.takes_all || needs_reduced(novelty_[row]);
  }
  end_stage(Stage::guard);
  return wanted;
}

template <typename T>
bool EnginePass<T>::weigh(std::span<double> weights) {
  if (shares_.empty()) return !model_.guard || screen(weights);
  for (std::size_t row = 0; row < centres_.size(); ++row)
    weights[row] = shares_[centres_[row].atom].energy;
  if (model_.guard) score_novelty();
  end_stage(Stage::guard);
  return true;
}

template <typename T>
void EnginePass<T>::run_net(std::span<double> outputs, std::span<double> vacuum) {
  const FittingNet<T>& net = packed_.net_of(this->type());
  if (const std::optional<double> constant = packed_.vacuum_of(this->type())) {
    std::ranges::fill(vacuum, *constant);
  } else {
    set_parameters(input_in(vacuum_input_));
    net.forward(input_in(vacuum_input_), vacuum, net_work_);
  }
  net.forward(input_in(input_), outputs, net_work_);
  profile.net_operations += net.operations() * static_cast<double>(centres_.size());
}

template <typename T>
void EnginePass<T>::add_energy(std::size_t row, double energy, double learnt) {
  const Centre& centre = centres_[row];
  result_->atomic_energy[centre.atom] = energy;
  if (!model_.short_range) return;
  const double weight = this->weights_[row];
  for (const ShortRangeTerm::Pair& pair : this->short_range_[row].pairs(learnt))
    forces_->add_edge(centre.site, pair.site, pair.offset, scaled(pair.gradient, weight),
                      scaled(pair.to_centre, weight));
}

template <typename T>
void EnginePass<T>::gather_vectors(std::size_t row) {
  double* out = vectors_.data();
  for (std::size_t axis = 1; axis <= 3 && !vectors_.empty(); ++axis) {
    for (std::size_t b = 0; b < blocks_.size(); ++b) {
      out = std::copy_n(features_in(blocks_[b].features, b)[4 * row + axis],
                        model_.blocks[b].vector_channels(), out);
    }
  }
}

template <typename T>
bool EnginePass<T>::read_values(std::span<const double> outputs, std::span<double> grad_outputs) {
  const std::size_t width = model_.head().width;
  const std::size_t count = outputs.size() / centres_.size();
  grad_values_.resize(width);
  grad_vectors_.resize(centres_.size() * vectors_.size());
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    const std::size_t atom = centres_[row].atom;
    gather_vectors(row);
    const ValueReadout readout{model_.head(), this->type(), outputs.subspan(row * count, count),
                               vectors_};
    const std::span<double> values = std::span(result_->atomic_values).subspan(atom * width, width);
    readout.forward(values);
    if (value_weights_.empty()) continue;
    const double* weights = &value_weights_[atom * width];
    result_->atomic_energy[atom] = std::inner_product(values.begin(), values.end(), weights, 0.0);
    for (std::size_t k = 0; k < width; ++k) grad_values_[k] = this->weights_[row] * weights[k];
    readout.backward(grad_values_, grad_outputs.subspan(row * count, count),
                     std::span(grad_vectors_).subspan(row * vectors_.size(), vectors_.size()));
  }
  return !value_weights_.empty();
}

template <typename T>
void EnginePass<T>::add_vector_gradients(std::size_t first_channel, std::size_t channels,
                                         Rows<T> grad_features) const {
  for (std::size_t i = 0; i < 3 * centres_.size(); ++i) {
    const double* gradient = &grad_vectors_[i * (vectors_.size() / 3) + first_channel];
    T* out = grad_features[i / 3 * 4 + i % 3 + 1];
    for (std::size_t m = 0; m < channels; ++m) out[m] += static_cast<T>(gradient[m]);
  }
}

template <typename T>
void EnginePass<T>::net_backward(std::span<const double> grad_outputs) {
  packed_.net_of(this->type()).backward(grad_outputs, input_in(input_), net_work_);
  if (shares_.empty() || !model_.guard) return;
  for (std::size_t row = 0; row < centres_.size(); ++row)
    novelty_[row] = shares_[centres_[row].atom].novelty;
  packed_.novelty_of(this->type())
      ->backward(novelty_, edges_[packed_.widest_block], input_in(input_), *forces_, novelty_work_);
}

template <typename T>
void EnginePass<T>::decode() {
  std::size_t channel = 0;
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const auto& block = packed_.blocks[b];
    const Rows<T> grad_features = features_in(blocks_[b].grad_features, b);
    block.descriptor.backward(features_in(blocks_[b].features, b),
                              input_in(input_).from_column(block.first_column), centres_.size(),
                              grad_features);
    if (const std::size_t channels = model_.blocks[b].vector_channels();
        channels > 0 && !vectors_.empty())
      add_vector_gradients(std::exchange(channel, channel + channels), channels, grad_features);
    end_stage(Stage::descriptor);
    blocks_[b].encoder->backward(edges_[b], grad_features, *forces_);
    end_stage(Stage::forces);
  }
}

template class EnginePass<float>;
template class EnginePass<double>;

}  // namespace dpsinter::cpu

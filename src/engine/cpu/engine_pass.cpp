#include "engine/cpu/engine_pass.h"

#include <algorithm>

namespace dpsinter::cpu {

template <typename T>
EnginePass<T>::EnginePass(const PackedModel<T>& packed)
    : BatchPass<T>(packed.model), packed_(packed) {
  for (const auto& block : packed.blocks) blocks_.push_back({block.encoder->make_pass()});
}

template <typename T>
void EnginePass<T>::begin(const Scene& scene, std::span<const Share> shares, Result& result) {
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
  for (std::size_t b = 0; b < blocks_.size(); ++b) {
    const auto& block = packed_.blocks[b];
    const Rows<T> grad_features = features_in(blocks_[b].grad_features, b);
    block.descriptor.backward(features_in(blocks_[b].features, b),
                              input_in(input_).from_column(block.first_column), centres_.size(),
                              grad_features);
    end_stage(Stage::descriptor);
    blocks_[b].encoder->backward(edges_[b], grad_features, *forces_);
    end_stage(Stage::forces);
  }
}

template class EnginePass<float>;
template class EnginePass<double>;

}  // namespace dpsinter::cpu

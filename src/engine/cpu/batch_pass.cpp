#include "engine/cpu/batch_pass.h"

#include <algorithm>

#include "model/readout.h"

namespace dpsinter::cpu {

template <typename Offset>
void BatchPass<Offset>::run(std::span<const Scene> scenes, std::span<const std::size_t> types,
                            std::span<const Centre> centres) {
  scenes_ = scenes;
  centres_ = centres;
  if (short_range_.size() < centres.size()) short_range_.resize(centres.size());
  vacuum_.resize(centres.size());
  outputs_.resize(centres.size() * model_.net_outputs());
  grad_outputs_.resize(outputs_.size());

  for (EdgeBatch<Offset>& edges : edges_) edges.begin(types);
  for (std::size_t row = 0; row < centres.size(); ++row) gather(row);
  end_stage(Stage::edges);
  encode();
  weights_.assign(centres.size(), 1);
  if (!weigh(weights_)) return;
  run_net(outputs_, vacuum_);
  const bool goes_back =
      model_.head().is_energy() ? read_energies() : read_values(outputs_, grad_outputs_);
  if (!goes_back) return end_stage(Stage::net);
  net_backward(grad_outputs_);
  end_stage(Stage::net);
  decode();
}

// Returns whether every edge of the last row has a slot.
template <typename Offset>
bool BatchPass<Offset>::fits(const Block& block, const EdgeBatch<Offset>& edges) const {
  const bool pooled = block.pooled();
  std::size_t total = 0;
  for (const std::size_t type : edges.types()) {
    const std::size_t count = edges.of_type(type).count(edges.rows() - 1);
    if (!pooled && count > block.sel[type]) return false;
    total += count;
  }
  return (!pooled || total <= block.sel[0]) && total <= model_.max_neighbors.value_or(total);
}

// Nearly every centre keeps the row that the search's vector code gives it. Only the others, and
// those that may feel a short-range table, need their neighbours one by one.
template <typename Offset>
void BatchPass<Offset>::gather(std::size_t row) {
  const Centre& centre = centres_[row];
  const NeighborSearch& search = *scenes_[centre.scene].search;
  bool complete = true;
  for (std::size_t b = 0; b < edges_.size(); ++b) {
    const Block& block = model_.blocks[b];
    complete &= search.fill(centre.site, block.range(), edges_[b]) && fits(block, edges_[b]);
  }
  if (complete && !model_.short_range) return;

  const std::span<const Site> sites = search.sites();
  const std::span<Neighbor> found = search.find(centre.site, found_);
  std::span<Neighbor> nearest = found;
  bool dropped = keep_nearest(sites, model_.max_neighbors, nearest);
  if (!complete) {
    for (std::size_t b = 0; b < edges_.size(); ++b) {
      const Block& block = model_.blocks[b];
      dropped |=
          selection_.select(sites, centre.site, nearest, block.range(), block.sel, block.ntypes);
      edges_[b].remove_last_row();
      selection_.add_row(sites, centre.site, edges_[b]);
    }
  }
  if (dropped) note_overflow(centre, found);
  short_range_[row].prepare(model_, sites, centre.site, nearest);
}

template <typename Offset>
bool BatchPass<Offset>::read_energies() {
  const Readout readout = readout_of(model_.head(), type());
  for (std::size_t row = 0; row < centres_.size(); ++row) {
    const double learnt = readout.value(outputs_[row], vacuum_[row]);
    grad_outputs_[row] = weights_[row] * short_range_[row].network_share() * readout.scale;
    add_energy(row, short_range_[row].energy(learnt), learnt);
  }
  return std::ranges::max(weights_) > 0;
}

template class BatchPass<float>;
template class BatchPass<double>;

}  // namespace dpsinter::cpu

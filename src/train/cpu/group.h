// Centres of one type, from any frames of a batch, through the whole model.
#pragma once

#include "engine/short_range.h"
#include "train/cpu/block_pass.h"

namespace dpsinter::train {

// The current weights, which threads share.
template <typename T>
struct LoadedModel {
  const Model* model = nullptr;
  const Layout* layout = nullptr;
  const Kernels<T>* kernels = nullptr;
  std::vector<LoadedBlock<T>> blocks;
  std::vector<LoadedNet<T>> fittings;
  bool traces = false;
};

struct Centre {
  std::uint32_t frame;
  std::uint32_t site;
  std::uint32_t atom;
  std::uint32_t type;
};

template <typename T>
class Group {
 public:
  // Enough to use each weight well, and few enough for their rows to stay in cache.
  static constexpr std::size_t max_rows = 192;

  explicit Group(const LoadedModel<T>& loaded);

  // Adds to the atomic energies, forces and virials, which are by frame. Refers to `centres`.
  void predict(const Batch& batch, std::span<const NeighborGrid> grids,
               std::span<const Centre> centres, std::span<Result> results);
  void add_gradient(std::span<const Sensitivity> by_frame, Gradient<T>& gradient);
  // As Learner::trace().
  void trace(const std::function<bool(Trace::Place, std::size_t)>& wanted,
             const std::function<void(const Trace&)>& visit) const;

 private:
  // What a short-range table leaves of the network's energy, and that share's gradient.
  struct Share {
    double value = 1;
    std::vector<Edge> edges;
  };

  void gather(const Batch& batch, std::span<const NeighborGrid> grids, std::span<Result> results);
  void set_parameters(const Batch& batch);
  void finish_energies(std::span<const NeighborGrid> grids, std::span<Result> results);
  void add_force(const Edge& edge, std::span<Result> results) const;
  Vec3 change_of(const Edge& edge, std::span<const Sensitivity> by_frame) const;
  // With `atom_ener`, each centre has a second row, with no descriptor, that is subtracted.
  void seed(Matrix<T>& by_output, std::size_t row, double value) const;

  const LoadedModel<T>& loaded_;
  const Model& model_;
  std::vector<std::unique_ptr<BlockPass<T>>> blocks_;
  std::vector<std::size_t> columns_;  // Where each block's start.
  NetPass<T> net_;
  std::span<const Centre> centres_;
  std::size_t type_ = 0;
  std::vector<Neighbor> buffer_;
  std::vector<ShortRangeTerm> tables_;
  std::vector<Share> shares_;
};

}  // namespace dpsinter::train

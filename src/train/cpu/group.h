// A group is the trainer's batch pass. It takes centres of one type, from any frames of a batch,
// through the whole model, and then gives the loss's gradient by the weights.
#pragma once

#include "engine/cpu/batch_pass.h"
#include "model/value_readout.h"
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

using cpu::Centre;
using cpu::Scene;

template <typename T>
class Group final : public cpu::BatchPass<double> {
 public:
  // Enough to use each weight well, and few enough for their rows to stay in cache.
  static constexpr std::size_t max_rows = 192;

  explicit Group(const LoadedModel<T>& loaded);

  // Adds to the atomic energies, forces and virials, which are by frame. There is a scene for each
  // frame, and `types` holds the types of all. The group refers to the scenes and the centres.
  void predict(const Batch& batch, std::span<const Scene> scenes,
               std::span<const std::size_t> types, std::span<const Centre> centres,
               std::span<Result> results);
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

  void gather(std::size_t row) override;
  void note_overflow(const Centre& centre, std::span<const Neighbor> found) override;
  void encode() override;
  void run_net(std::span<double> outputs, std::span<double> vacuum) override;
  void add_energy(std::size_t row, double energy, double learnt) override;
  bool read_values(std::span<const double> outputs, std::span<double> grad_outputs) override;
  void net_backward(std::span<const double> grad_outputs) override;
  void decode() override;

  void add_force(const Edge& edge) const;
  Vec3 change_of(const Edge& edge, std::span<const Sensitivity> by_frame) const;
  // With `atom_ener`, each centre has a second row, with no descriptor, that is subtracted.
  void seed(Matrix<T>& by_output, std::size_t row, double value) const;
  // Both set the loss's gradient by the net's outputs.
  void seed_energies(std::span<const Sensitivity> by_frame);
  void seed_values(std::span<const Sensitivity> by_frame);
  ValueReadout readout_at(std::size_t row) const;

  const LoadedModel<T>& loaded_;
  std::vector<std::unique_ptr<BlockPass<T>>> blocks_;
  std::vector<std::size_t> columns_;  // Where each block's start.
  NetPass<T> net_;
  const Batch* batch_ = nullptr;
  std::span<Result> results_;
  std::vector<Share> shares_;
  // For a head of values, these are the net's outputs, the vector part of T, and the gradient by
  // that.
  std::span<const double> outputs_;
  std::vector<double> vectors_, by_vectors_;
};

}  // namespace dpsinter::train

// An engine pass is the batch pass of one thread of the CPU engine.
#pragma once

#include "core/progress.h"
#include "engine/cpu/batch_pass.h"
#include "engine/cpu/packed_model.h"
#include "model/novelty.h"

namespace dpsinter::cpu {

template <typename T>
class EnginePass final : public BatchPass<T> {
 public:
  // The pass refers to `packed`.
  explicit EnginePass(const PackedModel<T>& packed);

  // Starts a sweep with these shares. The pass will write its centres' own values to `result`.
  void begin(const Scene& scene, const Request& request, std::span<const Share> shares,
             Result& result);
  // Runs a batch of centres of one type, and adds their forces to `forces`.
  void compute(std::span<const Centre> centres, ForceSums& forces);

  // These two are about the centres since begin() that had more neighbours than slots.
  std::size_t overflowed = 0;
  std::vector<std::size_t> needed_sel;
  // The profile is the total over all frames.
  Profile profile;

 private:
  using BatchPass<T>::model_;
  using BatchPass<T>::centres_;
  using BatchPass<T>::edges_;

  struct BlockState {
    std::unique_ptr<EncoderPass<T>> encoder;
    Buffer<T> features;
    Buffer<T> grad_features;
  };

  void note_overflow(const Centre& centre, std::span<const Neighbor> found) override;
  void encode() override;
  bool weigh(std::span<double> weights) override;
  void run_net(std::span<double> outputs, std::span<double> vacuum) override;
  void add_energy(std::size_t row, double energy, double learnt) override;
  bool read_values(std::span<const double> outputs, std::span<double> grad_outputs) override;
  void net_backward(std::span<const double> grad_outputs) override;
  void decode() override;
  void end_stage(Stage stage) override;

  bool screen(std::span<double> weights);
  void score_novelty();
  Rows<T> features_in(Buffer<T>& buffer, std::size_t block) const;
  Rows<T> input_in(Buffer<T>& buffer) const;
  void set_parameters(Rows<T> input) const;
  void copy_descriptors(Rows<T> input) const;
  void gather_vectors(std::size_t row);
  void add_vector_gradients(std::size_t first_channel, std::size_t channels,
                            Rows<T> grad_features) const;

  const PackedModel<T>& packed_;
  Scene scene_{};
  std::span<const Share> shares_;
  std::span<const double> value_weights_;
  Result* result_ = nullptr;
  ForceSums* forces_ = nullptr;
  std::vector<BlockState> blocks_;
  // The net's input is overwritten with the gradient by it. The vacuum's input has no descriptor.
  Buffer<T> input_;
  Buffer<T> vacuum_input_;
  typename FittingNet<T>::Work net_work_;
  // This holds each centre's novelty, and on the way back the gradient by that.
  std::vector<double> novelty_;
  typename NoveltyScore<T>::Work novelty_work_;
  // These are one centre's vectors as a ValueReadout takes them, and the gradient by those of all.
  std::vector<double> vectors_;
  std::vector<double> grad_vectors_;
  std::vector<double> grad_values_;
  Stopwatch clock_;
};

}  // namespace dpsinter::cpu

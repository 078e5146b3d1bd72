// The weights, their gradient and Adam's moments stay on the device. A step sends it the positions
// and the loss's derivatives, and fetches the predictions.
#include "train/cuda/cuda_learner.h"

#include <numeric>

#include "engine/cuda/chunk_pass.h"
#include "engine/cuda/self_check.h"
#include "train/adam.h"
#include "train/layout.h"

namespace dpsinter::train {
namespace {

cuda::LoadOptions load_options(const Model& model, const Layout& layout, int threads,
                               std::size_t chunk_bytes) {
  cuda::LoadOptions options{cuda::LoadOptions::TableUse::stored, threads, {}, chunk_bytes};
  for (std::size_t block = 0; block < model.blocks.size(); ++block)
    options.trains.push_back(layout.block_trains(block));
  return options;
}

template <typename T>
class CudaLearner final : public Learner {
 public:
  CudaLearner(Model model, const LearnerOptions& options, cuda::Placement placement)
      : model_(std::move(model)),
        precision_(options.precision),
        layout_(model_, options),
        placement_(std::move(placement)),
        device_(*placement_.device),
        loaded_(device_, model_,
                load_options(model_, layout_, options.threads, placement_.chunk_bytes)),
        frames_(device_),
        lasting_(device_),
        step_(device_),
        loss_(device_) {
    for (T*& slot : slots_) slot = lasting_.next().zeros<T>(layout_.size());
    for (const Layout::Entry& entry : layout_.entries()) {
      if (!entry.trains) continue;
      entry.array->cast(precision_);
      write(Slot::weight, entry.name, entry.array->values);
      loaded_.weights.bind(*entry.array, at(Slot::weight, entry.offset),
                           at(Slot::gradient, entry.offset));
    }
    for (std::size_t i = 0; i < kept_chunks; ++i) passes_.emplace_back(loaded_, frames_);
    loaded_.rounds = false;
    cuda::check_against_cpu(std::make_shared<const Model>(model_), info(), /*tables=*/true,
                            [&](const Frame& frame) { return evaluate({&frame})[0]; });
    loaded_.rounds = true;
  }

  std::span<const Result> predict(const Batch& batch) override {
    std::vector<const Frame*> frames;
    for (const Example& example : batch) frames.push_back(&example.frame());
    try {
      return evaluate(frames);
    } catch (const Error&) {
      // To name the frame at fault.
      for (const Example& example : batch)
        with_context(describe_frame(*example.system, example.index),
                     [&] { evaluate({&example.frame()}); });
      throw;
    }
  }

  // The last chunks are still in memory, and any before them are predicted again.
  void backpropagate(std::span<const Sensitivity> by_frame) override {
    const cuda::Sensitivities by = upload(by_frame);
    device_.zero(at(Slot::gradient, 0), layout_.size() * sizeof(T));
    for (std::size_t index = chunks_.size(); index-- > 0;) {
      cuda::ChunkPass<T>& pass = passes_[index % kept_chunks];
      if (index + kept_chunks < chunks_.size() || !fresh_) {
        pass.gather(chunks_[index], /*all=*/true);
        pass.predict(parameters_.value(), {});
      }
      pass.add_gradient(by);
    }
    fresh_ = false;
  }

  void update(const AdamStep& step, Communicator& ranks) override {
    double square = 0;
    for (const auto& [first, count] : layout_.runs()) {
      if (ranks.size() == 1 && step.max_norm <= 0) break;
      std::vector<T> gradient = cuda::download(device_, at(Slot::gradient, first), count);
      ranks.sum(gradient);
      for (const double value : gradient) square += value * value;
      if (ranks.size() > 1) cuda::upload(device_, at(Slot::gradient, first), gradient);
    }
    const auto [scale, first_share, second_share, rate, epsilon, penalty, shrink] =
        adam_of<T>(step, square, ranks.size());
    for (const auto& [first, count] : layout_.runs()) {
      cuda::launch(device_, static_cast<cuda::Index>(count),
                   cuda::Adam<T>{scale, first_share, second_share, rate, epsilon, penalty, shrink,
                                 at(Slot::gradient, first), at(Slot::first_moment, first),
                                 at(Slot::second_moment, first), at(Slot::weight, first)});
    }
  }

  void trace(const std::function<bool(Trace::Place, std::size_t)>& /*wanted*/,
             const std::function<void(const Trace&)>& /*visit*/) const override {
    fail("training on a GPU keeps no traces");
  }
  void round_activations(bool on) override { loaded_.rounds = on; }

  std::vector<std::string> names() const override { return layout_.names(); }

  Array read(Slot slot, const std::string& name) const override {
    const Layout::Entry& entry = layout_.named(name);
    const auto values = cuda::download(device_, at(slot, entry.offset), entry.array->size());
    return {entry.array->shape, {values.begin(), values.end()}, precision_};
  }

  void write(Slot slot, const std::string& name, std::span<const double> values) override {
    cuda::upload(device_, at(slot, layout_.place_for(name, values.size())),
                 std::vector<T>(values.begin(), values.end()));
  }

  Model model() const override {
    return layout_.with_weights(
        model_, cuda::download(device_, at(Slot::weight, 0), layout_.size()).data());
  }

  EngineInfo info() const override {
    return {"cuda", precision_, loaded_.options.threads, "", placement_.name};
  }

 private:
  static constexpr std::size_t kept_chunks = 4;

  T* at(Slot slot, std::size_t offset) const { return slots_[static_cast<int>(slot)] + offset; }

  std::span<const Result> evaluate(const std::vector<const Frame*>& frames) {
    frames_.upload(model_, frames, nullptr, /*atomic_virial=*/false);
    loaded_.meet(frames_.types);
    step_.reset();
    const auto& parameters = parameters_.emplace(step_, frames_);
    chunks_.clear();
    for (cuda::Run rest : frames_.runs) {
      while (rest.count > 0) {
        cuda::ChunkPass<T>& pass = passes_[chunks_.size() % kept_chunks];
        rest.drop(chunks_.emplace_back(pass.gather(rest)).count);
        pass.predict(parameters, frames_.outputs);
      }
    }
    fresh_ = true;
    results_.resize(frames.size());
    frames_.download(results_);
    for (Result& result : results_)
      result.energy =
          std::accumulate(result.atomic_energy.begin(), result.atomic_energy.end(), 0.0);
    return results_;
  }

  cuda::Sensitivities upload(std::span<const Sensitivity> by_frame) {
    std::vector<double> energy, forces, virial;
    for (const Sensitivity& by : by_frame) {
      for (const double own : by.atomic_energy) energy.push_back(by.energy + own);
      forces.insert(forces.end(), by.forces.begin(), by.forces.end());
      virial.insert(virial.end(), by.virial.begin(), by.virial.end());
    }
    loss_.reset();
    const auto vectors = [&](const std::vector<double>& values) {
      return reinterpret_cast<const cuda::Vector<double>*>(loss_.next().copy_of(values));
    };
    return {loss_.next().copy_of(energy), vectors(forces), vectors(virial)};
  }

  Model model_;  // The arrays that train keep their first values here.
  DType precision_;
  Layout layout_;
  cuda::Placement placement_;
  cuda::Device& device_;
  cuda::LoadedModel<T> loaded_;
  cuda::Frames frames_;
  cuda::Pool lasting_, step_, loss_;
  std::array<T*, 4> slots_{};
  std::optional<typename cuda::ChunkPass<T>::Parameters> parameters_;
  std::deque<cuda::ChunkPass<T>> passes_;
  std::vector<cuda::Run> chunks_;
  bool fresh_ = false;  // Whether the passes are as predict() left them.
  std::vector<Result> results_;
};

}  // namespace

std::unique_ptr<Learner> make_cuda_learner(Model model, const LearnerOptions& options,
                                           cuda::Placement placement) {
  if (options.precision == DType::float64)
    return std::make_unique<CudaLearner<double>>(std::move(model), options, std::move(placement));
  return std::make_unique<CudaLearner<float>>(std::move(model), options, std::move(placement));
}

}  // namespace dpsinter::train

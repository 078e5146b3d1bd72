#include "engine/cuda/cuda_engine.h"

#include "core/threads.h"
#include "engine/cuda/chunk_pass.h"
#include "engine/cuda/load.h"
#include "engine/cuda/self_check.h"
#include "engine/guard_sweeps.h"

namespace dpsinter::cuda {
namespace {

// A part is a model, or the original of its guard, on the device.
template <typename T>
struct Part {
  Part(Device& device, const Model& model, const LoadOptions& options, const Frames& frames)
      : loaded(device, model, options), pass(loaded, frames) {}

  LoadedModel<T> loaded;
  ChunkPass<T> pass;
};

template <typename T>
class CudaEngine final : public Evaluator {
 public:
  CudaEngine(const std::shared_ptr<const Model>& shared, const EngineOptions& options,
             Placement placement)
      : Evaluator(shared),
        placement_(std::move(placement)),
        options_{
            .tables = options.tables ? LoadOptions::TableUse::built : LoadOptions::TableUse::none,
            .threads = options.threads > 0 ? options.threads : default_thread_count(),
            .chunk_bytes = placement_.chunk_bytes},
        frames_(*placement_.device),
        pool_(*placement_.device) {
    parts_.emplace_back(pool_.device, model(), options_, frames_);
    if (const std::optional<Guard>& guard = model().guard)
      parts_.emplace_back(pool_.device, *guard->original, options_, frames_);
    for (Part<T>& part : parts_) part.loaded.rounds = false;
    check_against_cpu(shared, info(), options.tables, [&](const Frame& frame) {
      Result result;
      evaluate(frame, nullptr, {}, result);
      return result;
    });
    for (Part<T>& part : parts_) {
      part.loaded.rounds = true;
      part.loaded.forget_types();
    }
  }

  EngineInfo info() const override {
    return {"cuda", sizeof(T) == 4 ? DType::float32 : DType::float64, options_.threads, "",
            placement_.name};
  }

 private:
  bool finds_neighbors() const override { return true; }
  void run(const Job& job, Result& result) override {
    evaluate(job.frame, dynamic_cast<const HostList*>(&job.search), job.request, result);
    if (result.overflowed_atoms == 0) return;
    const auto needed = download(pool_.device, frames_.needed_sel, job.needed_sel.size());
    for (std::size_t i = 0; i < needed.size(); ++i)
      job.needed_sel[i] = std::max<std::size_t>(job.needed_sel[i], needed[i]);
  }

  void evaluate(const Frame& frame, const HostList* list, Request request, Result& result) {
    frames_.upload(model(), std::array{&frame}, list, request.atomic_virial);
    pool_.reset();
    const typename ChunkPass<T>::Parameters parameters(pool_, frames_);
    Share* shares = model().guard ? pool_.next().room<Share>(frame.size()) : nullptr;
    double* novelty = model().guard ? pool_.next().zeros<double>(frame.size()) : nullptr;
    sweeps_.run(model(), request, result, [&](const Sweep& sweep) {
      const bool first = sweep.shares.empty();
      Part<T>& part = parts_[sweep.on_original ? 1 : 0];
      part.loaded.meet(frames_.types);
      upload(pool_.device, shares, sweep.shares);
      for (Run rest : first ? frames_.runs : frames_.choose(sweep.shares)) {
        while (rest.count > 0) {
          rest.drop(part.pass.gather(rest).count);
          part.pass.predict(parameters, frames_.outputs, {shares, first ? novelty : nullptr});
          if (first && request.descriptor) part.pass.copy_descriptors(result.descriptor);
        }
      }
      frames_.download({&result, 1});
      if (first && model().guard)
        result.guard_weights = download(pool_.device, novelty, frame.size());
    });
  }

  Placement placement_;
  LoadOptions options_;
  Frames frames_;
  Pool pool_;
  std::deque<Part<T>> parts_;
  GuardSweeps sweeps_;
};

}  // namespace

Placement place_on_gpu(std::optional<int> gpu) {
  const std::vector<Gpu> gpus = visible_gpus();
  const int chosen = gpu.value_or(gpu_of_process(gpus.size()));
  return {open_gpu(chosen), fmt::format("GPU {} ({})", chosen, gpus.at(chosen).name)};
}

void require_covered(const Model& model) {
  if (!model.head().is_energy() || model.long_range) {
    fail("the cuda engine does not run {}; use the cpu engine",
         model.long_range ? "a long-range model"
                          : "a model that gives " + describe_output(model.head()));
  }
  if (model.guard) require_covered(*model.guard->original);
  for (const Block& block : model.blocks) {
    if (block.is_dpa4c()) fail("the cuda engine does not run dpa4c; use the cpu engine");
    const auto* atten = std::get_if<SeAtten>(&block.family);
    if (atten == nullptr || atten->layers.empty()) continue;
    fail(
        "the cuda engine does not run {} with attention (attn_layer is {}); use the cpu engine, or "
        "train or distil a model with attn_layer 0",
        block.name(), atten->layers.size());
  }
}

std::unique_ptr<Evaluator> make_engine(const std::shared_ptr<const Model>& model,
                                       const EngineOptions& options, Placement placement) {
  if (options.precision.value_or(model->precision()) == DType::float64)
    return std::make_unique<CudaEngine<double>>(model, options, std::move(placement));
  return std::make_unique<CudaEngine<float>>(model, options, std::move(placement));
}

}  // namespace dpsinter::cuda

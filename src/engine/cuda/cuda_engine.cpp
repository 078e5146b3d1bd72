#include "engine/cuda/cuda_engine.h"

#include "core/threads.h"
#include "engine/cuda/chunk_pass.h"
#include "engine/cuda/load.h"
#include "engine/cuda/self_check.h"

namespace dpsinter::cuda {
namespace {

template <typename T>
class CudaEngine final : public Evaluator {
 public:
  CudaEngine(const std::shared_ptr<const Model>& shared, const EngineOptions& options,
             Placement placement)
      : Evaluator(shared),
        placement_(std::move(placement)),
        loaded_(
            *placement_.device, model(),
            {.tables = options.tables ? LoadOptions::TableUse::built : LoadOptions::TableUse::none,
             .threads = options.threads > 0 ? options.threads : default_thread_count(),
             .chunk_bytes = placement_.chunk_bytes}),
        frames_(loaded_.device),
        pool_(loaded_.device),
        pass_(loaded_, frames_) {
    loaded_.rounds = false;
    check_against_cpu(shared, info(), options.tables, [&](const Frame& frame) {
      Result result;
      evaluate(frame, nullptr, {}, result);
      return result;
    });
    loaded_.rounds = true;
    loaded_.forget_types();
  }

  EngineInfo info() const override {
    return {"cuda", sizeof(T) == 4 ? DType::float32 : DType::float64, loaded_.options.threads, "",
            placement_.name};
  }

 private:
  bool finds_neighbors() const override { return true; }
  void run(const Job& job, Result& result) override {
    evaluate(job.frame, dynamic_cast<const HostList*>(&job.search), job.request, result);
    if (result.overflowed_atoms == 0) return;
    const auto needed = download(loaded_.device, frames_.needed_sel, job.needed_sel.size());
    for (std::size_t i = 0; i < needed.size(); ++i)
      job.needed_sel[i] = std::max<std::size_t>(job.needed_sel[i], needed[i]);
  }

  void evaluate(const Frame& frame, const HostList* list, Request request, Result& result) {
    frames_.upload(model(), std::array{&frame}, list, request.atomic_virial);
    loaded_.meet(frames_.types);
    pool_.reset();
    const typename ChunkPass<T>::Parameters parameters(pool_, frames_);
    for (Run rest : frames_.runs) {
      while (rest.count > 0) {
        rest.drop(pass_.gather(rest).count);
        pass_.predict(parameters, frames_.outputs);
        if (request.descriptor) pass_.copy_descriptors(result.descriptor);
      }
    }
    frames_.download({&result, 1});
  }

  Placement placement_;
  LoadedModel<T> loaded_;
  Frames frames_;
  Pool pool_;
  ChunkPass<T> pass_;
};

}  // namespace

Placement place_on_gpu(std::optional<int> gpu) {
  const std::vector<Gpu> gpus = visible_gpus();
  const int chosen = gpu.value_or(gpu_of_process(gpus.size()));
  return {open_gpu(chosen), fmt::format("GPU {} ({})", chosen, gpus.at(chosen).name)};
}

void require_covered(const Model& model) {
  for (const Block& block : model.blocks) {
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

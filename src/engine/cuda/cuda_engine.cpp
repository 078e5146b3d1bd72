#include "engine/cuda/cuda_engine.h"

#include "core/threads.h"
#include "engine/cuda/load.h"
#include "engine/cuda/self_check.h"
#include "engine/cuda/sweeper.h"
#include "engine/guard_sweeps.h"

namespace dpsinter::cuda {
namespace {

// This ends a step in which a speculative sweep was wrong.
struct FailedSpeculation {};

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
        device_(*placement_.device),
        frames_(device_),
        pool_(device_) {
    sweepers_.emplace_back(device_, model(), options_, frames_);
    if (const std::optional<Guard>& guard = model().guard)
      sweepers_.emplace_back(device_, *guard->original, options_, frames_);
    for (Sweeper<T>& sweeper : sweepers_) sweeper.loaded.rounds = false;
    check_on_small_frame(shared, /*speculates=*/false);
    // The first check has taught the sweepers what a speculative one needs.
    trusts_speculation_ = check_on_small_frame(shared, /*speculates=*/true);
    for (Sweeper<T>& sweeper : sweepers_) {
      sweeper.loaded.rounds = true;
      sweeper.loaded.forget_types();
    }
  }

  EngineInfo info() const override {
    return {"cuda", sizeof(T) == 4 ? DType::float32 : DType::float64, options_.threads, "",
            placement_.name};
  }

 private:
  bool finds_neighbors() const override { return true; }
  void run(const Job& job, Result& result) override {
    const auto* list = dynamic_cast<const HostList*>(&job.search);
    evaluate(job.frame, list, job.request, trusts_speculation_, result);
    for (std::size_t i = 0; i < needed_sel_.size(); ++i)
      job.needed_sel[i] = std::max<std::size_t>(job.needed_sel[i], needed_sel_[i]);
  }

  // Returns whether a speculative sweep was what passed.
  bool check_on_small_frame(const std::shared_ptr<const Model>& shared, bool speculates) {
    bool speculated = false;
    const bool tables = options_.tables != LoadOptions::TableUse::none;
    check_against_cpu(shared, info(), tables, [&](const Frame& frame) {
      Result result;
      speculated = evaluate(frame, nullptr, {}, speculates, result);
      return result;
    });
    return speculated;
  }

  // Both return whether any part of the result comes from a speculative sweep.
  bool evaluate(const Frame& frame, const HostList* list, const Request& request, bool speculates,
                Result& result) {
    try {
      return run_sweeps(frame, list, request, speculates, result);
    } catch (const FailedSpeculation&) {
      return run_sweeps(frame, list, request, /*speculates=*/false, result);
    }
  }

  // The host waits once in each speculative sweep, for all of its results.
  bool run_sweeps(const Frame& frame, const HostList* list, const Request& request, bool speculates,
                  Result& result) {
    bool speculated = false;
    frames_.upload(model(), std::array{&frame}, list, request.atomic_virial);
    pool_.reset();
    const typename ChunkPass<T>::Parameters parameters(pool_, frames_);
    Share* shares = model().guard ? pool_.next().room<Share>(frame.size()) : nullptr;
    double* novelty = model().guard ? pool_.next().zeros<double>(frame.size()) : nullptr;
    Status* device_status = pool_.next().zeros<Status>(1);
    sweeps_.run(model(), request, result, [&](const Sweep& sweep) {
      const bool first = sweep.shares.empty();
      Sweeper<T>& sweeper = sweepers_[sweep.on_original ? 1 : 0];
      sweeper.loaded.meet(frames_.types);
      upload(device_, shares, sweep.shares);
      const std::vector<Run> runs = first ? frames_.runs : frames_.choose(sweep.shares);
      speculated |=
          sweeper.run({.runs = runs,
                       .parameters = parameters,
                       .shares = {shares, first ? novelty : nullptr},
                       .descriptors = first && request.descriptor ? &result.descriptor : nullptr,
                       .status = speculates ? device_status : nullptr,
                       .is_first = first || sweep.on_original});

      Status status{};
      std::vector<Copy> further = {
          {&status, device_status, sizeof status},
          {needed_sel_.data(), frames_.needed_sel, needed_sel_.size() * sizeof(Counter)}};
      if (first && model().guard) {
        result.guard_weights.resize(frame.size());
        further.push_back({result.guard_weights.data(), novelty, frame.size() * sizeof(double)});
      }
      frames_.download({&result, 1}, std::move(further));
      if (!status.is_clear()) throw FailedSpeculation();
    });
    return speculated;
  }

  Placement placement_;
  LoadOptions options_;
  GroupingDevice device_;
  Frames frames_;
  Pool pool_;
  std::deque<Sweeper<T>> sweepers_;  // That of the model, and then that of a guard's original.
  std::vector<Counter> needed_sel_ = std::vector<Counter>(flat_sel(model()).size());
  GuardSweeps sweeps_;
  bool trusts_speculation_ = false;
};

}  // namespace

Placement place_on_gpu(std::optional<std::size_t> rank_on_node) {
  const std::vector<Gpu> gpus = visible_gpus();
  const auto chosen =
      static_cast<int>(rank_on_node.value_or(launchers_rank_on_node()) % gpus.size());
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

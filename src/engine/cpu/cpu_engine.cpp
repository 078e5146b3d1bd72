#include "engine/cpu/cpu_engine.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <deque>

#include "core/error.h"
#include "core/text.h"
#include "core/threads.h"
#include "engine/cpu/engine_pass.h"
#include "engine/cpu/work_plan.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class CpuEngine final : public Evaluator {
 public:
  CpuEngine(std::shared_ptr<const Model> shared, const Kernels<T>& kernels,
            const EngineOptions& options)
      : Evaluator(std::move(shared)),
        threads_(options.threads > 0 ? options.threads : default_thread_count()),
        packed_({kernels, model(), options.tables}) {}

  EngineInfo info() const override {
    return {"cpu", sizeof(T) == 4 ? DType::float32 : DType::float64, threads_,
            std::string(packed_.kernels.name)};
  }

  Profile profile() const override {
    Profile total = Evaluator::profile();
    for (const EnginePass<T>& pass : passes_) total += pass.profile;
    total[Stage::totals] += merge_seconds_;
    total.net_bytes = packed_.net_bytes();
    return total;
  }

 private:
  void run(const Job& job, Result& result) override {
    packed_.prepare(job.search.types(), threads_);
    plan_.make(job.search, packed_.batch, threads_);
    if (plan_.chunks() == 0) return;
    const std::size_t threads = std::min<std::size_t>(threads_, plan_.chunks());
    while (passes_.size() < threads) passes_.emplace_back(packed_);
    if (forces_.size() < plan_.chunks()) forces_.resize(plan_.chunks());

    for (EnginePass<T>& pass : passes_) pass.begin({&job.frame, &job.search}, result);
    parallel_take(plan_.chunks(), static_cast<int>(threads),
                  [&](std::size_t chunk, std::size_t thread) {
                    forces_[chunk].reset(job.search.sites().size(), job.request.atomic_virial);
                    for (const WorkPlan::Batch batch : plan_.chunk(chunk))
                      passes_[thread].compute(batch, forces_[chunk]);
                  });

    const Stopwatch clock;
    merge_forces(threads);
    forces_[0].add_to(job.search.sites(), result);
    merge_seconds_ += clock.seconds();
    for (const EnginePass<T>& pass : passes_) {
      result.overflowed_atoms += pass.overflowed;
      for (std::size_t i = 0; i < job.needed_sel.size(); ++i)
        job.needed_sel[i] = std::max(job.needed_sel[i], pass.needed_sel[i]);
    }
  }

  // Adds the sums of every chunk to the first one's, in the order of the chunks.
  void merge_forces(std::size_t threads) {
    const std::size_t pages = forces_[0].page_count();
    parallel_for(threads, static_cast<int>(threads), [&](std::size_t share) {
      for (std::size_t chunk = 1; chunk < plan_.chunks(); ++chunk)
        forces_[chunk].merge_into(forces_[0], pages * share / threads,
                                  pages * (share + 1) / threads);
    });
  }

  int threads_;
  PackedModel<T> packed_;
  WorkPlan plan_;
  // There is a pass for each thread, and a set of force sums for each chunk.
  std::deque<EnginePass<T>> passes_;
  std::vector<ForceSums> forces_;
  double merge_seconds_ = 0;
};

template <typename T>
std::unique_ptr<Evaluator> make(std::shared_ptr<const Model> model, const EngineOptions& options) {
  const Kernels<T>* kernels = find_kernels<T>(options.instruction_set);
  if (kernels == nullptr) {
    fail("the instruction set {} is not available here (available: {})",
         quote(options.instruction_set), fmt::join(instruction_sets(), ", "));
  }
  return std::make_unique<CpuEngine<T>>(std::move(model), *kernels, options);
}

}  // namespace
}  // namespace dpsinter::cpu

namespace dpsinter {

std::unique_ptr<Evaluator> make_cpu_engine(std::shared_ptr<const Model> model,
                                           const EngineOptions& options) {
  const bool wide = options.precision.value_or(model->precision()) == DType::float64;
  return wide ? cpu::make<double>(std::move(model), options)
              : cpu::make<float>(std::move(model), options);
}

}  // namespace dpsinter

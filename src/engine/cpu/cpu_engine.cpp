#include "engine/cpu/cpu_engine.h"

#include <fmt/ranges.h>

#include "core/error.h"
#include "core/text.h"
#include "core/threads.h"
#include "engine/cpu/sweeper.h"
#include "engine/guard_sweeps.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
class CpuEngine final : public Evaluator {
 public:
  CpuEngine(std::shared_ptr<const Model> shared, const Kernels<T>& kernels,
            const EngineOptions& options)
      : Evaluator(std::move(shared)),
        threads_(options.threads > 0 ? options.threads : default_thread_count()),
        instruction_set_(kernels.name),
        own_({kernels, model(), options.tables}, threads_) {
    if (const std::optional<Guard>& guard = model().guard; guard && !only_watches(model()))
      original_.emplace(EncoderContext<T>{kernels, *guard->original, options.tables}, threads_);
  }

  EngineInfo info() const override {
    return {"cpu", sizeof(T) == 4 ? DType::float32 : DType::float64, threads_, instruction_set_};
  }

  Profile profile() const override {
    Profile total = Evaluator::profile();
    total += own_.profile();
    if (original_) total += original_->profile();
    return total;
  }

 private:
  void run(const Job& job, Result& result) override {
    if (!original_) {
      own_.run({&job.frame, &job.search}, job.request, {}, job.needed_sel, result);
      return weigh_novel_atoms(result);
    }
    sweeps_.run(model(), job.request, result, [&](const Sweep& sweep) {
      Sweeper<T>& sweeper = sweep.on_original ? original_.value() : own_;
      sweeper.run({&job.frame, &job.search}, job.request, sweep.shares, job.needed_sel, result);
    });
  }

  int threads_;
  std::string instruction_set_;
  Sweeper<T> own_;
  std::optional<Sweeper<T>> original_;
  GuardSweeps sweeps_;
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

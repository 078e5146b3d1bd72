// Takes away the constant error that other algorithms leave in each element's energy.
#include "compress/algorithms/configured.h"
#include "compress/calibration.h"
#include "measure/errors.h"
#include "train/bias.h"

namespace dpsinter {
namespace {

class RefitBias final : public Configured {
 public:
  Model apply(Model model, const AlgorithmContext& context) const override {
    if (!model.head().is_energy()) return model;
    const System& sample = context.data().sample();
    if (sample.frames[0].labels.atomic_energy.empty()) {
      const train::DataSystem system(sample);
      train::Sample frames;
      frames.add(system, system.size());
      train::fit_energy_bias(model, frames, {.threads = context.threads});
      return model;
    }
    const auto evaluator =
        make_evaluator(std::make_shared<const Model>(model), {.threads = context.threads});
    evaluator->silence_overflow_warning();
    std::vector<ErrorSum> errors(model.ntypes);
    Result result;
    for (const Frame& frame : sample.frames) {
      evaluator->compute(frame, result);
      for (std::size_t atom = 0; atom < frame.labels.atomic_energy.size(); ++atom) {
        if (frame.types[atom] == virtual_type) continue;
        errors[frame.types[atom]].add(result.atomic_energy[atom] -
                                      frame.labels.atomic_energy[atom]);
      }
    }
    std::vector<double> bias = train::energy_bias(model);
    for (std::size_t type = 0; type < bias.size(); ++type) bias[type] -= errors[type].mean();
    train::set_energy_bias(model, bias);
    return model;
  }

  // Training and conversion move the energies again.
  Model convert(Model model, const train::State* checkpoint,
                const AlgorithmContext& context) const override {
    if (checkpoint == nullptr || context.calibration == nullptr) return model;
    return apply(std::move(model), context);
  }
};

}  // namespace

std::unique_ptr<Configured> make_refit_bias(Section& /*config*/) {
  return std::make_unique<RefitBias>();
}

}  // namespace dpsinter

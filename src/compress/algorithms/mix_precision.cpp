#include "compress/algorithms/mix_precision.h"

#include <algorithm>

#include "core/error.h"

namespace dpsinter {
namespace {

const Step mixing_step = {"mix_precision", R"({"target":"ascend"})"};

// Training makes the weights wide again.
bool is_transferred(const Model& model) {
  const auto last =
      std::find_if(model.history.rbegin(), model.history.rend(), [](const Step& step) {
        return step == mixing_step || step.algorithm == "train" || step.algorithm == "retrain";
      });
  return last != model.history.rend() && *last == mixing_step;
}

class MixPrecision final : public Algorithm {
 public:
  MixPrecision(const TrialFrames& trial, Mixing& chosen) : trial_(trial), chosen_(chosen) {}

  Step step() const override { return mixing_step; }
  Model apply(Model model, const AlgorithmContext& /*context*/) const override { return model; }

  Model convert(Model model, const train::State* /*checkpoint*/,
                const AlgorithmContext& context) const override {
    if (context.target != Target::ascend) return model;
    chosen_ = choose_mixing(model, trial_);
    model = with_narrow_weights(std::move(model), chosen_.narrow);
    // Even where no weight was rounded.
    if (!is_transferred(model)) model.history.push_back(mixing_step);
    return model;
  }

 private:
  const TrialFrames& trial_;
  Mixing& chosen_;
};

}  // namespace

std::unique_ptr<Algorithm> make_mix_precision(const TrialFrames& trial, Mixing& chosen) {
  return std::make_unique<MixPrecision>(trial, chosen);
}

void require_untransferred(const Model& model) {
  if (!is_transferred(model)) return;
  fail(
      "this model has already been transferred to mixed precision; start from the original, or "
      "make a graph of it with \"dpsinter export --precision mixed\"");
}

}  // namespace dpsinter

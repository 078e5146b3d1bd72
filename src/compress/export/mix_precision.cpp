#include "compress/export/mix_precision.h"

#include <algorithm>

#include "compress/algorithm.h"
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
  explicit MixPrecision(std::set<std::string> narrow) : narrow_(std::move(narrow)) {}

  Step step() const override { return mixing_step; }
  Model apply(Model model, const AlgorithmContext& /*context*/) const override { return model; }

  Model convert(Model model, const train::State* /*checkpoint*/,
                const AlgorithmContext& /*context*/) const override {
    model = with_narrow_weights(std::move(model), narrow_);
    // Even where no weight was rounded.
    if (!is_transferred(model)) model.history.push_back(mixing_step);
    return model;
  }

 private:
  std::set<std::string> narrow_;
};

}  // namespace

Mixed mix_precision(Model model, const TrialFrames& trial) {
  Mixing mixing = choose_mixing(model, trial);
  model = convert_recipe({std::make_shared<MixPrecision>(mixing.narrow)}, std::move(model), nullptr,
                         {.threads = trial.threads, .target = Target::ascend});
  return {std::move(model), std::move(mixing)};
}

void require_untransferred(const Model& model) {
  if (!is_transferred(model)) return;
  fail(
      "this model has already been transferred to mixed precision; start from the original, or "
      "make a graph of it with \"dpsinter export --precision mixed\"");
}

}  // namespace dpsinter

#include "compress/algorithm.h"

#include <algorithm>

#include "compress/private_paths.h"
#include "core/error.h"
#include "model/validate.h"

namespace dpsinter {

Calibration& AlgorithmContext::data() const {
  if (calibration == nullptr) fail("it needs frames; give them with --data");
  return *calibration;
}

Model apply_recipe(const Recipe& recipe, Model model, const AlgorithmContext& context) {
  for (const auto& algorithm : recipe) {
    const Step step = algorithm->step();
    with_context(step.algorithm, [&] {
      Model changed = algorithm->apply(model, context);
      if (changed == model && !algorithm->trains()) return;
      validate(changed);
      changed.history.push_back(step);
      model = std::move(changed);
    });
  }
  return model;
}

Model convert_recipe(const Recipe& recipe, Model model, const train::State* checkpoint,
                     const AlgorithmContext& context) {
  Recipe ordered = recipe;
  std::stable_partition(ordered.begin(), ordered.end(),
                        [](const auto& one) { return one->converts_first(); });
  for (const auto& algorithm : ordered) {
    const Step step = algorithm->step();
    with_context(step.algorithm, [&] {
      Model changed = algorithm->convert(model, checkpoint, context);
      if (changed == model) return;
      validate(changed);
      if (std::ranges::count(changed.history, step) == 0) changed.history.push_back(step);
      model = std::move(changed);
    });
  }
  if (context.target == Target::fake_quant) {
    const DType wide = std::max(model.precision(), DType::float32);
    for_each_array(model, [&](const std::string&, Role, Array& array) {
      if (array.dtype < DType::float32) array.cast(wide);
    });
  }
  return without_paths(std::move(model));
}

}  // namespace dpsinter

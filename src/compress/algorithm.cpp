#include "compress/algorithm.h"

#include "model/validate.h"

namespace dpsinter {

Model apply_recipe(const Recipe& recipe, Model model, const AlgorithmContext& context) {
  for (const auto& algorithm : recipe) {
    Model changed = algorithm->apply(model, context);
    if (changed == model) continue;
    validate(changed);
    changed.history.push_back(algorithm->step());
    model = std::move(changed);
  }
  return model;
}

}  // namespace dpsinter

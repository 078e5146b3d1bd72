// A method of compression, and a list of them.
#pragma once

#include <memory>
#include <vector>

#include "model/model.h"

namespace dpsinter {

// What an algorithm may use besides the model and its own configuration.
struct AlgorithmContext {
  int threads = 1;
};

// Its constructor checks its configuration.
class Algorithm {
 public:
  virtual ~Algorithm() = default;

  // Its name and configuration, for the model's history.
  virtual Step step() const = 0;
  // Returns the model to use. On its own output it changes nothing.
  virtual Model apply(Model model, const AlgorithmContext& context) const = 0;
};

using Recipe = std::vector<std::unique_ptr<Algorithm>>;

// Applies each algorithm in turn, and records in the history those that changed the model.
Model apply_recipe(const Recipe& recipe, Model model, const AlgorithmContext& context);

}  // namespace dpsinter

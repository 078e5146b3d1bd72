// A method of compression, and a list of them.
#pragma once

#include <memory>
#include <vector>

#include "model/model.h"
#include "train/hooks.h"
#include "train/settings.h"

namespace dpsinter {

class Calibration;

// What convert() makes: narrow weights for our engines, float weights that carry their error, or
// the first of these on the way to mixed precision.
enum class Target { native, fake_quant, ascend };

inline constexpr std::array<std::string_view, 3> target_names = {"native", "fake-quant", "ascend"};

// What an algorithm may use besides the model and its own configuration.
struct AlgorithmContext {
  int threads = 1;
  Calibration* calibration = nullptr;  // Null where there are no frames.
  Target target = Target::native;

  Calibration& data() const;  // Fails where there are none.
};

// What training minimises.
struct Objective {
  train::LossSettings terms;
  bool distils = false;  // Whether a teacher's labels take the place of the data's.
  std::shared_ptr<train::LabelSource> teacher;  // Null for the model before compression.
  // Each adds the gradient of a term of the weights alone.
  std::vector<std::function<void(train::Learner&, const train::Stage&)>> penalties;
};

using Callbacks = std::vector<std::shared_ptr<train::Callback>>;

// Its constructor checks its configuration.
class Algorithm {
 public:
  virtual ~Algorithm() = default;

  // Its name and configuration, for the model's history.
  virtual Step step() const = 0;
  // Returns the model to train or to use.
  virtual Model apply(Model model, const AlgorithmContext& context) const = 0;

  // Whether it does its work in training.
  virtual bool trains() const { return false; }
  virtual void loss(Objective& /*objective*/, const AlgorithmContext& /*context*/) const {}
  virtual Callbacks callbacks() const { return {}; }

  // Returns the model to deploy. `checkpoint` is what the callbacks saved, or null.
  virtual Model convert(Model model, const train::State* /*checkpoint*/,
                        const AlgorithmContext& /*context*/) const {
    return model;
  }
  // For one whose state fits the trained shapes, which another's convert() may change.
  virtual bool converts_first() const { return false; }
};

using Recipe = std::vector<std::shared_ptr<const Algorithm>>;

// Applies each algorithm in turn, and records in the history those that changed the model or will
// train it.
Model apply_recipe(const Recipe& recipe, Model model, const AlgorithmContext& context);
// The result is for passing on, so it records no paths.
Model convert_recipe(const Recipe& recipe, Model model, const train::State* checkpoint,
                     const AlgorithmContext& context);

}  // namespace dpsinter

// Where an input's `model` section describes something other than a trained model.
#pragma once

#include "model/model.h"
#include "train/settings.h"

namespace dpsinter::train {

struct Difference {
  std::string key;    // In the input.
  std::string asked;  // The input's value, as text.
  std::string found;  // The model's.

  bool operator==(const Difference&) const = default;
};

// For messages: "model.descriptor.rcut is 5, but the model's is 6".
std::string describe(std::span<const Difference> differences);

// With an empty `descriptor` the input leaves the architecture to the model, and only what it adds
// to the model can differ.
std::vector<Difference> differences(const ModelSettings& settings, const Model& model);

// The differences that the input of the model's own training had as well. A back end can have its
// own form of an option, a recipe can narrow the nets, and a fine-tune can keep its architecture.
class KnownDifferences {
 public:
  explicit KnownDifferences(const Model& model);

  bool contains(const Difference& difference) const;

 private:
  std::vector<Difference> known_;
  bool reduced_;
};

// The step of a model's history for a run whose input has these differences.
Step training_step(std::span<const Difference> differences);

}  // namespace dpsinter::train

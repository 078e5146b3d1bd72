// The samples from which a run learns. Their number is bounded, and they stay varied.
#pragma once

#include "formats/dps/dps.h"
#include "tune/sample.h"

namespace dpsinter::tune {

class SampleStore {
 public:
  static constexpr std::size_t capacity = 16;

  SampleStore() = default;
  // Takes what to_arrays() gave, and fails if that does not fit the model. The samples then lack
  // their labels.
  SampleStore(const NamedArrays& arrays, const Model& model);
  NamedArrays to_arrays() const;

  // The oldest comes first.
  const std::vector<Sample>& samples() const { return samples_; }
  bool is_labelled() const;
  // Gives labels to the samples that have none.
  void label(Evaluator& original);
  // All samples must have labels. If the store is full, the older of the two that are most alike
  // goes.
  void add(Sample sample);
  // Returns the indices of up to `count` samples: the newest, and then those least like the ones
  // that are chosen.
  std::vector<std::size_t> varied(std::size_t count) const;

 private:
  std::vector<Sample> samples_;
};

}  // namespace dpsinter::tune

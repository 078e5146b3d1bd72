#include "train/learner.h"

namespace dpsinter::train {

void Learner::copy_gradient(const std::string& name, std::span<float> out) const {
  std::ranges::copy(read(Slot::gradient, name).values, out.begin());
}

void Learner::change_weights(const std::string& name, double kept, std::span<const float> change) {
  Array weights = read(Slot::weight, name);
  for (std::size_t i = 0; i < change.size(); ++i) weights.values[i] = kept * weights[i] + change[i];
  write(Slot::weight, name, weights.values);
}

}  // namespace dpsinter::train

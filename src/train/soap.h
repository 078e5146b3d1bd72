// SOAP (Vyas et al., arXiv:2409.11321), which reaches an error in far fewer steps than Adam.
#pragma once

#include "train/optimizer.h"

namespace dpsinter::train {

// It works on the host and in float32, whatever the learner's device and precision.
std::unique_ptr<Optimizer> make_soap(std::size_t most_axes, Learner& learner);

}  // namespace dpsinter::train

// The sections `loss` and `optimizer` of the input file.
#pragma once

#include "train/input/section.h"
#include "train/settings.h"

namespace dpsinter::train {

LossSettings read_loss(Section section);
OptimizerSettings read_optimizer(Section section);

}  // namespace dpsinter::train

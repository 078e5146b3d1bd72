// The `model` section of the input file.
#pragma once

#include "train/input/section.h"
#include "train/settings.h"

namespace dpsinter::train {

ModelSettings read_model(Section section);
std::optional<std::uint64_t> read_seed(Section& section);

}  // namespace dpsinter::train

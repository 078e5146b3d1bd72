// The inputs of older releases of DeePMD-kit, which its current release still reads.
#pragma once

#include "train/input/section.h"

namespace dpsinter::train {

// The input with every key where DeePMD-kit 3.2 has it. A part that is malformed stays as it is,
// for the reader of that part to refuse.
Json in_current_layout(Json input);

}  // namespace dpsinter::train

#pragma once

#include "core/array.h"
#include "formats/json.h"
#include "formats/torch/archive.h"

namespace dpsinter::torch {

// The values of a tensor that read_pickle() described. Whole numbers become float64, and bfloat16
// becomes float32.
Array read_tensor(Archive& archive, const formats::Json& tensor);

}  // namespace dpsinter::torch

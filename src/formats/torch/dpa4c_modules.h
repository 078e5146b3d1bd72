// A checkpoint of DPA-4C, which DeePMD-kit trains with its exportable PyTorch back end.
#pragma once

#include "formats/json.h"

namespace dpsinter::torch {

// These return the parts of a Document. Each takes a tree of modules and its part of the script.
formats::Json dpa4c_descriptor(const formats::Json& state, const formats::Json& script);
formats::Json dpa4c_fitting(const formats::Json& state, const formats::Json& script);

}  // namespace dpsinter::torch

// Python's pickle format, read as data. Nothing in it is run: each function or class that it names
// must be one of a few whose meaning is known, and any other is refused.
#pragma once

#include <string_view>

#include "formats/json.h"

namespace dpsinter::torch {

inline constexpr std::size_t max_pickle_bytes = std::size_t{64} << 20;

// Tuples and sets become lists, and keys become text. A TorchScript object becomes its attributes
// and
// "@class". A tensor becomes {"@tensor": [storage, offset, shape, strides]}, where a storage is
// ["storage", class, key, device, size].
formats::Json read_pickle(std::string_view bytes);

}  // namespace dpsinter::torch

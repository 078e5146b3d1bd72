// NumPy's .npy files.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "core/array.h"
#include "systems/io/stored_array.h"

namespace dpsinter {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

// An array of floats or integers, of either byte order and either memory order, as row-major
// float64.
Array parse_npy(std::string_view bytes);

// The values alone, where `type` is as in a header: "<f8".
std::vector<double> parse_npy_values(std::string_view type, std::string_view bytes);

// An array in a file. Errors name the file.
StoredArray open_npy(const std::string& path);

// The start of a file. The values follow it in row-major order, as encode() packs them.
std::string npy_header(DType dtype, std::span<const std::size_t> shape);

}  // namespace dpsinter

// The checks that every model passes on its way in, so that engines can trust its shapes.
#pragma once

#include <cstddef>

#include "model/model.h"

namespace dpsinter {

// docs/developers/readers.md states these limits. Readers check them before they allocate.
namespace model_limits {
inline constexpr std::size_t file_bytes = (std::size_t{1} << 31) - 1;
inline constexpr std::size_t values = std::size_t{1} << 28;  // In all arrays together.
inline constexpr std::size_t types = 256;
inline constexpr std::size_t blocks = 16;
inline constexpr std::size_t layers = 64;
inline constexpr std::size_t width = std::size_t{1} << 16;  // Of a layer's input or output.
inline constexpr std::size_t sel = std::size_t{1} << 16;    // Summed over types.
inline constexpr std::size_t table_intervals = 4096;
inline constexpr std::size_t spline_order = 16;
inline constexpr double rcut = 100;
}  // namespace model_limits

// Fails, naming the part, unless all shapes agree, all values are finite, all limits hold and
// every table belongs to its embedding.
void validate(const Model& model);

// The model with these names for its types, if any are given. Fails if it has others.
Model with_names(Model model, const std::vector<std::string>& names);

}  // namespace dpsinter

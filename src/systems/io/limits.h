// What the readers accept, beyond the limits of one frame. docs/developers/readers.md states them.
#pragma once

#include <cstddef>

namespace dpsinter::system_limits {

inline constexpr std::size_t file_bytes = std::size_t{16} << 30;  // Of a file that is read whole.
inline constexpr std::size_t values = 2'000'000'000;              // In one array.
inline constexpr std::size_t frames = 10'000'000;                 // In one system.
inline constexpr int types = 10'000;

}  // namespace dpsinter::system_limits

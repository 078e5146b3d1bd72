// An array that stays in its file until parts of it are asked for.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace dpsinter {

// A run of values, counted in row-major order.
struct ValueRange {
  std::size_t first = 0;
  std::size_t count = 0;

  std::size_t end() const { return first + count; }
};

struct StoredArray {
  std::vector<std::size_t> shape;
  // Gives the values of the ranges one after another. They ascend, and lie inside the array.
  std::function<std::vector<double>(std::span<const ValueRange>)> read;
  bool seeks = true;  // If not, every read goes through the whole file.
};

}  // namespace dpsinter

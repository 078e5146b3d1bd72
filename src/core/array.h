// Shaped arrays of parameters, and the types that they are stored in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dpsinter {

// Ordered by precision.
enum class DType { int8, bfloat16, float16, float32, float64 };

std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
std::size_t size_of(DType dtype);

// The nearest value that `dtype` can hold, ties to even. Too large a value becomes infinite.
double round_to(DType dtype, double value);
double from_float16_bits(std::uint16_t bits);

// Conversion from and to packed little-endian values. `bytes` holds a whole number of them.
std::vector<double> decode(DType dtype, std::string_view bytes);
std::string encode(DType dtype, std::span<const double> values);

// The values that each column of an int8 matrix can have: scale · (code - zero_point).
struct Grid {
  std::vector<double> scale;       // Positive, and exact in float32.
  std::vector<double> zero_point;  // A code.

  double code(std::size_t index, double value) const;  // The nearest.
  double value(std::size_t index, double code) const {
    return scale[index % scale.size()] * (code - zero_point[index % scale.size()]);
  }

  bool operator==(const Grid&) const = default;
};

// Row-major values. They are held as float64 whatever `dtype` is, and each is exact in `dtype`,
// which is what files store and what decides the precision of a run.
struct Array {
  std::vector<std::size_t> shape;
  std::vector<double> values;
  DType dtype = DType::float64;
  Grid grid;  // Only for int8.

  // A one-dimensional array.
  static Array of(std::vector<double> values, DType dtype = DType::float64);

  std::size_t size() const { return values.size(); }
  bool empty() const { return values.empty(); }
  double operator[](std::size_t index) const { return values[index]; }
  // Rounds the values. For int8 the grid must be set.
  void cast(DType target);
  // What a file stores: the values, or for int8 their codes.
  std::vector<double> codes() const;

  bool operator==(const Array&) const = default;
};

// The entries `kept` along one axis.
Array take(const Array& array, std::span<const std::size_t> kept, std::size_t axis = 0);

// The product of `shape`. Fails, without overflowing, if it is above `limit`.
std::size_t element_count(std::span<const std::size_t> shape, std::size_t limit);

// For messages: "[1600, 240]".
std::string describe_shape(std::span<const std::size_t> shape);

}  // namespace dpsinter

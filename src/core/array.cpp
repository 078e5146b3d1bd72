#include "core/array.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/error.h"

namespace dpsinter {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr int float16_mantissa_bits = 10;
constexpr int float16_min_exponent = -14;
constexpr std::array dtype_names = {"int8", "bfloat16", "float16", "float32", "float64"};

int float16_exponent(double value) {
  return value == 0 ? float16_min_exponent : std::max(std::ilogb(value), float16_min_exponent);
}

double round_to_float16(double value) {
  if (!std::isfinite(value)) return value;
  const int shift = float16_mantissa_bits - float16_exponent(value);
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, shift)), -shift);
  return std::abs(rounded) > 65504 ? std::copysign(infinity, value) : rounded;
}

double round_to_bfloat16(double value) {
  if (!std::isfinite(value) || value == 0) return value;
  const int shift = 7 - std::max(std::ilogb(value), -126);
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, shift)), -shift);
  return std::abs(rounded) >= 0x1p128 ? std::copysign(infinity, value) : rounded;
}

std::uint16_t to_float16_bits(double value) {
  value = round_to_float16(value);
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7e00 : 0x7c00);
  // The implicit leading bit of a normal number carries into the exponent field.
  const int exponent = float16_exponent(value);
  const auto mantissa =
      static_cast<int>(std::ldexp(std::abs(value), float16_mantissa_bits - exponent));
  return sign | (((exponent - float16_min_exponent) << float16_mantissa_bits) + mantissa);
}

template <typename Stored, typename Convert>
std::vector<double> decode_as(std::string_view bytes, Convert convert) {
  std::vector<double> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, bytes.data() + i * sizeof(Stored), sizeof(Stored));
    values[i] = convert(stored);
  }
  return values;
}

template <typename Stored, typename Convert>
std::string encode_as(std::span<const double> values, Convert convert) {
  std::string bytes(values.size() * sizeof(Stored), '\0');
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Stored stored = convert(values[i]);
    std::memcpy(bytes.data() + i * sizeof(Stored), &stored, sizeof(Stored));
  }
  return bytes;
}

}  // namespace

std::string_view name_of(DType dtype) { return dtype_names[static_cast<std::size_t>(dtype)]; }

std::optional<DType> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(dtype_names, name);
  if (found == dtype_names.end()) return std::nullopt;
  return static_cast<DType>(found - dtype_names.begin());
}

std::size_t size_of(DType dtype) {
  return std::array<std::size_t, 5>{1, 2, 2, 4, 8}[static_cast<std::size_t>(dtype)];
}

double round_to(DType dtype, double value) {
  if (dtype == DType::int8) return std::clamp(std::nearbyint(value), -128.0, 127.0);
  if (dtype == DType::bfloat16) return round_to_bfloat16(value);
  if (dtype == DType::float16) return round_to_float16(value);
  return dtype == DType::float32 ? static_cast<float>(value) : value;
}

double from_float16_bits(std::uint16_t bits) {
  const int field = (bits >> float16_mantissa_bits) & 0x1f;
  const int mantissa = bits & 0x3ff;
  double value = mantissa == 0 ? infinity : std::numeric_limits<double>::quiet_NaN();
  if (field == 0) {
    value = std::ldexp(mantissa, -24);
  } else if (field < 0x1f) {
    value = std::ldexp(mantissa | 0x400, field - 25);
  }
  return (bits & 0x8000) != 0 ? -value : value;
}

std::vector<double> decode(DType dtype, std::string_view bytes) {
  if (dtype == DType::int8) return decode_as<std::int8_t>(bytes, [](std::int8_t x) { return x; });
  if (dtype == DType::bfloat16) {
    return decode_as<std::uint16_t>(bytes,
                                    [](std::uint32_t x) { return std::bit_cast<float>(x << 16); });
  }
  if (dtype == DType::float16) return decode_as<std::uint16_t>(bytes, from_float16_bits);
  if (dtype == DType::float32) return decode_as<float>(bytes, [](float x) { return double{x}; });
  return decode_as<double>(bytes, [](double x) { return x; });
}

std::string encode(DType dtype, std::span<const double> values) {
  if (dtype == DType::int8) {
    return encode_as<std::int8_t>(
        values, [](double x) { return static_cast<std::int8_t>(round_to(DType::int8, x)); });
  }
  if (dtype == DType::bfloat16) {
    return encode_as<std::uint16_t>(values, [](double x) {
      return std::bit_cast<std::uint32_t>(static_cast<float>(round_to_bfloat16(x))) >> 16;
    });
  }
  if (dtype == DType::float16) return encode_as<std::uint16_t>(values, to_float16_bits);
  if (dtype == DType::float32) {
    return encode_as<float>(values, [](double x) { return static_cast<float>(x); });
  }
  return encode_as<double>(values, [](double x) { return x; });
}

double Grid::code(std::size_t index, double value) const {
  const std::size_t column = index % scale.size();
  return round_to(DType::int8, std::nearbyint(value / scale[column]) + zero_point[column]);
}

Array Array::of(std::vector<double> values, DType dtype) {
  const std::size_t size = values.size();
  Array array{{size}, std::move(values)};
  array.cast(dtype);
  return array;
}

void Array::cast(DType target) {
  dtype = target;
  if (target == DType::int8) {
    for (std::size_t i = 0; i < size(); ++i) values[i] = grid.value(i, grid.code(i, values[i]));
    return;
  }
  grid = {};
  if (target == DType::float64) return;
  for (double& value : values) value = round_to(target, value);
}

std::vector<double> Array::codes() const {
  std::vector<double> stored = values;
  for (std::size_t i = 0; i < size() && dtype == DType::int8; ++i)
    stored[i] = grid.code(i, values[i]);
  return stored;
}

Array take(const Array& array, std::span<const std::size_t> kept, std::size_t axis) {
  if (array.empty()) return array;
  std::size_t inner = 1;
  for (std::size_t i = axis + 1; i < array.shape.size(); ++i) inner *= array.shape[i];
  Array taken{array.shape, {}, array.dtype, array.grid};
  taken.shape[axis] = kept.size();
  for (std::size_t start = 0; start < array.size(); start += array.shape[axis] * inner) {
    for (const std::size_t index : kept) {
      const double* first = &array.values[start + index * inner];
      taken.values.insert(taken.values.end(), first, first + inner);
    }
  }
  if (array.dtype == DType::int8 && axis + 1 == array.shape.size()) {
    taken.grid = {take(Array::of(array.grid.scale), kept).values,
                  take(Array::of(array.grid.zero_point), kept).values};
  }
  return taken;
}

std::size_t element_count(std::span<const std::size_t> shape, std::size_t limit) {
  std::size_t count = 1;
  for (const std::size_t extent : shape) {
    if (extent > limit || (extent != 0 && count > limit / extent)) {
      fail("an array of shape {} is past the limit of {} values", describe_shape(shape), limit);
    }
    count *= extent;
  }
  return count;
}

std::string describe_shape(std::span<const std::size_t> shape) {
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

}  // namespace dpsinter

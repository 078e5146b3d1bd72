#include "core/array.h"

#include <fmt/ranges.h>

#include <algorithm>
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

int float16_exponent(double value) {
  return value == 0 ? float16_min_exponent : std::max(std::ilogb(value), float16_min_exponent);
}

double round_to_float16(double value) {
  if (!std::isfinite(value)) return value;
  const int shift = float16_mantissa_bits - float16_exponent(value);
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(value, shift)), -shift);
  return std::abs(rounded) > 65504 ? std::copysign(infinity, value) : rounded;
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

std::string_view name_of(DType dtype) {
  if (dtype == DType::float16) return "float16";
  return dtype == DType::float32 ? "float32" : "float64";
}

std::size_t size_of(DType dtype) { return std::size_t{2} << static_cast<int>(dtype); }

double round_to(DType dtype, double value) {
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
  if (dtype == DType::float16) return decode_as<std::uint16_t>(bytes, from_float16_bits);
  if (dtype == DType::float32) return decode_as<float>(bytes, [](float x) { return double{x}; });
  return decode_as<double>(bytes, [](double x) { return x; });
}

std::string encode(DType dtype, std::span<const double> values) {
  if (dtype == DType::float16) return encode_as<std::uint16_t>(values, to_float16_bits);
  if (dtype == DType::float32) {
    return encode_as<float>(values, [](double x) { return static_cast<float>(x); });
  }
  return encode_as<double>(values, [](double x) { return x; });
}

Array Array::of(std::vector<double> values, DType dtype) {
  const std::size_t size = values.size();
  Array array{{size}, std::move(values)};
  array.cast(dtype);
  return array;
}

void Array::cast(DType target) {
  if (target < dtype) {
    for (double& value : values) value = round_to(target, value);
  }
  dtype = target;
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

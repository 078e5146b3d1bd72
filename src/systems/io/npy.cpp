#include "systems/io/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/text.h"
#include "systems/io/limits.h"

namespace dpsinter {
namespace {

constexpr std::size_t max_dimensions = 32;

struct Header {
  std::string_view descr;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::size_t>> shape;
};

// The header is a Python literal: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 9), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    Header header;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) fail("it holds records, expected plain numbers");
        header.descr = string();
      } else if (key == "fortran_order") {
        const bool fortran_order = accept("True");
        if (!fortran_order) expect("False");
        header.fortran_order = fortran_order;
      } else if (key == "shape") {
        header.shape = tuple();
      } else {
        fail("its header has the unknown key {}", quote(key));
      }
      accept(",");
    }
    return header;
  }

 private:
  bool accept(std::string_view token) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("its header is damaged at {}", quote(rest_));
  }

  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view string() {
    const std::string_view mark = trim(rest_).starts_with('"') ? "\"" : "'";
    expect(mark);
    const std::string_view text = take(rest_.find(mark));
    expect(mark);
    return text;
  }

  std::vector<std::size_t> tuple() {
    std::vector<std::size_t> shape;
    expect("(");
    while (!accept(")")) {
      const auto extent = to_integer(take(rest_.find_first_not_of("0123456789")));
      if (!extent || shape.size() == max_dimensions) fail("the shape in its header is damaged");
      shape.push_back(*extent);
      accept("L");  // Python 2 marks long integers.
      if (accept(",")) continue;
      expect(")");
      break;
    }
    return shape;
  }

  std::string_view rest_;
};

struct Element {
  char kind;  // 'f', 'i' or 'u'
  std::size_t size;
  bool big_endian;
};

Element element_of(std::string_view descr) {
  if (descr.size() == 3 && std::string_view("<>|=").find(descr[0]) != std::string_view::npos) {
    const Element element{descr[1], static_cast<std::size_t>(descr[2] - '0'), descr[0] == '>'};
    const bool wide = element.size == 2 || element.size == 4 || element.size == 8;
    const bool integer = element.kind == 'i' || element.kind == 'u';
    if (integer ? wide || element.size == 1 : wide && element.kind == 'f') return element;
  }
  fail("its values have the type {}, expected floats or integers of up to 64 bits", quote(descr));
}

std::uint64_t load_bits(const char* bytes, std::size_t size, bool big_endian) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, size);
  return big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

double load_value(const char* bytes, const Element& element) {
  const std::uint64_t bits = load_bits(bytes, element.size, element.big_endian);
  if (element.kind == 'u') return static_cast<double>(bits);
  if (element.kind == 'i') {
    const std::size_t spare = 64 - 8 * element.size;
    return static_cast<double>(static_cast<std::int64_t>(bits << spare) >> spare);
  }
  if (element.size == 2) return from_float16_bits(static_cast<std::uint16_t>(bits));
  if (element.size == 4) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  return std::bit_cast<double>(bits);
}

// The row-major place of the value that is `index`th in column-major order.
std::size_t row_major_place(std::size_t index, const std::vector<std::size_t>& shape) {
  std::size_t place = 0;
  for (const std::size_t extent : shape) {
    place = place * extent + index % extent;
    index /= extent;
  }
  return place;
}

}  // namespace

// The layout is the magic, two bytes of version, the header's length, the header and the values.
// The length has two bytes in version 1, and four in versions 2 and 3.
Array parse_npy(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (!bytes.starts_with(npy_magic)) fail("not a NumPy file: it starts with {}", quote(bytes));
  if (bytes.size() < 12) fail("the file is cut short in its header");
  const int version = static_cast<unsigned char>(bytes[6]);
  if (version < 1 || version > 3) fail("its NumPy format version is {}, expected 1 to 3", version);
  const std::size_t length_size = version == 1 ? 2 : 4;
  const std::size_t length = load_bits(bytes.data() + 8, length_size, false);
  bytes.remove_prefix(8 + length_size);
  if (length > bytes.size()) fail("the file is cut short in its header");
  const Header header = HeaderParser(bytes.substr(0, length)).parse();
  bytes.remove_prefix(length);
  if (!header.fortran_order || !header.shape) fail("its header lacks the order or the shape");

  const Element element = element_of(header.descr);
  const bool fortran_order = *header.fortran_order;
  Array array{.shape = *header.shape};
  const std::size_t count = element_count(array.shape, system_limits::values);
  if (bytes.size() != count * element.size) {
    fail("the file is {}: the shape {} needs {} bytes of values, and there are {}",
         bytes.size() < count * element.size ? "cut short" : "too long",
         describe_shape(array.shape), count * element.size, bytes.size());
  }
  array.values.resize(count);
  for (std::size_t index = 0; index < count; ++index) {
    array.values[fortran_order ? row_major_place(index, array.shape) : index] =
        load_value(bytes.data() + index * element.size, element);
  }
  return array;
}

std::string npy_header(DType dtype, std::span<const std::size_t> shape) {
  std::string text =
      fmt::format("{{'descr': '<f{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(dtype),
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // The values start at a multiple of 64 bytes: after 10 bytes of preamble, the text and a newline.
  text.append(63 - (10 + text.size()) % 64, ' ').push_back('\n');
  std::string header(npy_magic);
  header += {1, 0, static_cast<char>(text.size() & 0xff), static_cast<char>(text.size() >> 8)};
  return header + text;
}

}  // namespace dpsinter

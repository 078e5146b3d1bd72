#include "systems/io/npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "systems/io/limits.h"
#include "systems/io/text_lines.h"

namespace dpsinter {
namespace {

constexpr std::size_t max_dimensions = 32;
// NumPy itself refuses a header of more than 10,000 bytes.
constexpr std::size_t max_header_bytes = 1 << 14;
// A block of this many values stays in cache while it is converted.
constexpr std::size_t npy_block_values = 1 << 14;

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

struct NpyLayout {
  std::vector<std::size_t> shape;
  Element element;
  bool fortran_order;
  std::size_t offset;  // The place of the first value in the file.
  std::size_t count;
};

// The layout is the magic, two bytes of version, the header's length, the header and the values.
// The length has two bytes in version 1, and four in versions 2 and 3. `start` holds the header.
NpyLayout layout_of(std::string_view start, std::size_t file_bytes) {
  if (start.empty()) fail("the file is empty");
  if (!start.starts_with(npy_magic)) fail("not a NumPy file: it starts with {}", quote(start));
  if (start.size() < 12) fail("the file is cut short in its header");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) fail("its NumPy format version is {}, expected 1 to 3", version);
  const std::size_t length_size = version == 1 ? 2 : 4;
  const std::size_t length = load_bits(start.data() + 8, length_size, false);
  const std::size_t offset = 8 + length_size + length;
  if (offset > file_bytes) fail("the file is cut short in its header");
  if (offset > start.size()) fail("its header is past the limit of {} bytes", start.size());
  const Header header = HeaderParser(start.substr(8 + length_size, length)).parse();
  if (!header.fortran_order || !header.shape) fail("its header lacks the order or the shape");

  NpyLayout layout{*header.shape, element_of(header.descr), *header.fortran_order, offset,
                   element_count(*header.shape, system_limits::values)};
  const std::size_t needed = layout.count * layout.element.size;
  const std::size_t present = file_bytes - offset;
  if (present != needed) {
    fail("the file is {}: the shape {} needs {} bytes of values, and there are {}",
         present < needed ? "cut short" : "too long", describe_shape(layout.shape), needed,
         present);
  }
  return layout;
}

// Calls `use` with the index and the value of each of a run of values, in the order of the file.
template <typename Use>
void for_each_stored(std::FILE* stream, const NpyLayout& layout, ValueRange run, Use&& use) {
  const std::size_t size = layout.element.size;
  if (::fseeko(stream, static_cast<off_t>(layout.offset + run.first * size), SEEK_SET) != 0) {
    fail("cannot read: {}", std::strerror(errno));
  }
  std::string block(std::min(run.count, npy_block_values) * size, '\0');
  for (std::size_t first = run.first; first < run.end(); first += npy_block_values) {
    const std::size_t count = std::min(npy_block_values, run.end() - first);
    if (std::fread(block.data(), size, count, stream) != count) fail("cannot read all its values");
    for (std::size_t k = 0; k < count; ++k) {
      use(first + k, load_value(&block[k * size], layout.element));
    }
  }
}

std::vector<double> read_ranges(std::FILE* stream, const NpyLayout& layout,
                                std::span<const ValueRange> ranges) {
  std::vector<std::size_t> starts = {0};  // The place of each range in the result.
  for (const ValueRange& range : ranges) starts.push_back(starts.back() + range.count);
  std::vector<double> values(starts.back());
  if (!layout.fortran_order) {
    double* next = values.data();
    for (const ValueRange& range : ranges) {
      for_each_stored(stream, layout, range, [&](std::size_t, double value) { *next++ = value; });
    }
    return values;
  }
  // In column-major order a frame is spread over the whole file.
  for_each_stored(stream, layout, {0, layout.count}, [&](std::size_t index, double value) {
    const std::size_t place = row_major_place(index, layout.shape);
    const auto range = std::ranges::upper_bound(ranges, place, {}, &ValueRange::end);
    if (range == ranges.end() || place < range->first) return;
    values[starts[range - ranges.begin()] + place - range->first] = value;
  });
  return values;
}

}  // namespace

Array parse_npy(std::string_view bytes) {
  const NpyLayout layout = layout_of(bytes, bytes.size());
  Array array{layout.shape, std::vector<double>(layout.count)};
  for (std::size_t index = 0; index < layout.count; ++index) {
    array.values[layout.fortran_order ? row_major_place(index, array.shape) : index] =
        load_value(bytes.data() + layout.offset + index * layout.element.size, layout.element);
  }
  return array;
}

std::vector<double> parse_npy_values(std::string_view type, std::string_view bytes) {
  const Element element = element_of(type);
  if (bytes.size() % element.size != 0)
    fail("its {} bytes are no whole number of values of the type {}", bytes.size(), quote(type));
  std::vector<double> values(bytes.size() / element.size);
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = load_value(&bytes[index * element.size], element);
  return values;
}

StoredArray open_npy(const std::string& path) {
  const std::string start = read_file_start(path, max_header_bytes);
  const NpyLayout layout =
      with_context(path, [&] { return layout_of(start, std::filesystem::file_size(path)); });
  return {layout.shape,
          [path, layout](std::span<const ValueRange> ranges) {
            const Stream stream = open_stream(path);
            return with_context(path, [&] { return read_ranges(stream.get(), layout, ranges); });
          },
          !layout.fortran_order};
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

#include "systems/io/raw.h"

#include "systems/io/cut_number.h"
#include "systems/io/fields.h"
#include "systems/io/limits.h"

namespace dpsinter {

namespace {

// Gives the shape of the table, and the values in `ranges`. Where there are ranges, it stops after
// the last.
Array scan_raw_table(TextLines& lines, std::span<const ValueRange> ranges) {
  return with_line_number(lines, [&] {
    Array table;
    std::size_t rows = 0;
    std::size_t columns = 0;
    std::size_t index = 0;
    auto range = ranges.begin();
    while (const auto line = lines.next()) {
      std::string_view rest = without_comment(*line);
      if (rest.empty()) continue;
      const std::size_t start = index;
      for (auto word = take_word(rest); !word.empty(); word = take_word(rest), ++index) {
        if (index == system_limits::values) {
          fail("the values are past the limit of {}", system_limits::values);
        }
        if (range == ranges.end() || index < range->first) continue;
        table.values.push_back(any_number(word, "a value"));
        if (index + 1 == range->end()) ++range;
      }
      if (rows++ == 0) columns = index;
      if (index - start != columns) {
        fail("there are {} values, but earlier lines have {}", index - start, columns);
      }
      if (!ranges.empty() && range == ranges.end()) break;
      lines.forget();
    }
    table.shape = {rows, columns};
    return table;
  });
}

Array scan_raw_file(const std::string& path, std::span<const ValueRange> ranges) {
  const Stream stream = open_stream(path);
  return with_context(path, [&] {
    TextLines lines(stream.get());
    Array table = scan_raw_table(lines, ranges);
    if (ranges.empty()) require_whole_last_number(stream.get());
    return table;
  });
}

}  // namespace

Array parse_raw_table(std::string_view text) {
  TextLines lines(text);
  const ValueRange all{0, system_limits::values + 1};
  return scan_raw_table(lines, {&all, 1});
}

StoredArray open_raw_table(const std::string& path) {
  return {scan_raw_file(path, {}).shape,
          [path](std::span<const ValueRange> ranges) { return scan_raw_file(path, ranges).values; },
          /*seeks=*/false};
}

std::vector<std::string> parse_raw_names(std::string_view text) {
  TextLines lines(text);
  return with_line_number(lines, [&] {
    std::vector<std::string> names;
    while (const auto line = lines.next()) {
      std::string_view rest = without_comment(*line);
      for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
        if (names.size() == system_limits::types) {
          fail("the names are past the limit of {}", system_limits::types);
        }
        names.emplace_back(word);
      }
    }
    return names;
  });
}

}  // namespace dpsinter

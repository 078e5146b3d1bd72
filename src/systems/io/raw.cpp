#include "systems/io/raw.h"

#include "systems/io/fields.h"
#include "systems/io/limits.h"

namespace dpsinter {

Array parse_raw_table(std::string_view text) {
  LineReader lines(text);
  return with_line_number(lines, [&] {
    Array table;
    std::size_t rows = 0;
    std::size_t columns = 0;
    while (const auto line = lines.next()) {
      std::string_view rest = without_comment(*line);
      if (rest.empty()) continue;
      const std::size_t start = table.size();
      for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
        if (table.size() == system_limits::values) {
          fail("the values are past the limit of {}", system_limits::values);
        }
        table.values.push_back(finite_number(word, "a value"));
      }
      if (rows++ == 0) columns = table.size();
      if (table.size() - start != columns) {
        fail("there are {} values, but earlier lines have {}", table.size() - start, columns);
      }
    }
    table.shape = {rows, columns};
    return table;
  });
}

std::vector<std::string> parse_raw_names(std::string_view text) {
  LineReader lines(text);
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

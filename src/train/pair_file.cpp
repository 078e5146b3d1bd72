#include "train/pair_file.h"

#include <cmath>

#include "core/error.h"
#include "core/text.h"
#include "model/validate.h"

namespace dpsinter::train {
namespace {

using Column = std::vector<double>;

std::vector<Column> read_columns(std::string_view text, std::size_t count) {
  std::vector<Column> columns(count);
  LineReader lines(text);
  while (const auto line = lines.next()) {
    const std::vector<std::string_view> words = split_words(line->substr(0, line->find('#')));
    if (words.empty()) continue;
    if (words.size() != count) {
      fail("line {} has {} columns, expected a distance and {} pairs of types", lines.line_number(),
           words.size(), count - 1);
    }
    for (std::size_t i = 0; i < count; ++i) {
      const std::optional<double> value = to_double(words[i]);
      if (!value || !std::isfinite(*value))
        fail("line {}: {} is not a finite number", lines.line_number(), quote(words[i]));
      columns[i].push_back(*value);
    }
  }
  if (columns[0].size() < 3) fail("it has {} rows, expected at least 3", columns[0].size());
  return columns;
}

// Goes on to zero over `count` more rows, along one cubic.
void lead_to_zero(Column& values, std::size_t count) {
  const double last = values.back();
  const double slope =
      last == 0 ? 0 : (last - values[values.size() - 2]) * static_cast<double>(count);
  for (std::size_t i = 1; i <= count; ++i) {
    const double t = static_cast<double>(i) / static_cast<double>(count);
    values.push_back((1 - t) * (1 - t) * (last * (1 + 2 * t) + slope * t));
  }
}

// Per row, of the cubic spline that is flat at both ends.
Column slopes_of(const Column& values) {
  Column slopes(values.size());
  Column upper(values.size());
  for (std::size_t i = 1; i + 1 < values.size(); ++i) {
    upper[i] = 1 / (4 - upper[i - 1]);
    slopes[i] = (3 * (values[i + 1] - values[i - 1]) - slopes[i - 1]) * upper[i];
  }
  for (std::size_t i = values.size() - 1; i-- > 1;) slopes[i] -= upper[i] * slopes[i + 1];
  return slopes;
}

}  // namespace

void parse_pair_table(std::string_view text, std::size_t ntypes, double rcut, ShortRange& table) {
  std::vector<Column> columns = read_columns(text, 1 + ntypes * (ntypes + 1) / 2);
  const Column& r = columns[0];
  table.start = r[0];
  table.step = (r.back() - r[0]) / static_cast<double>(r.size() - 1);
  for (std::size_t i = 1; i < r.size(); ++i) {
    if (!(std::abs(r[i] - r[i - 1] - table.step) < 0.01 * table.step))
      fail("its distances do not rise in equal steps at {:g}", r[i]);
  }
  const double more = std::max(std::ceil((rcut - r.back()) / table.step - 1e-6), 0.0);
  if ((more + static_cast<double>(r.size())) * static_cast<double>(ntypes * ntypes) > 0x1p24)
    fail("its steps up to the cutoff, for all pairs of types, are past the limit of 2^24");
  const std::size_t intervals = r.size() - 1 + static_cast<std::size_t>(more);
  table.coefficients = {{ntypes, ntypes, intervals, 4}, Column(ntypes * ntypes * intervals * 4)};
  for (std::size_t a = 0, column = 1; a < ntypes; ++a) {
    for (std::size_t b = a; b < ntypes; ++b, ++column) {
      Column& v = columns[column];
      lead_to_zero(v, static_cast<std::size_t>(more));
      const Column d = slopes_of(v);
      for (std::size_t i = 0; i < intervals; ++i) {
        const double rise = v[i + 1] - v[i];
        const std::array cubic = {d[i] + d[i + 1] - 2 * rise, 3 * rise - 2 * d[i] - d[i + 1], d[i],
                                  v[i]};
        for (const std::size_t pair : {a * ntypes + b, b * ntypes + a})
          std::ranges::copy(cubic, &table.coefficients.values[4 * (pair * intervals + i)]);
      }
    }
  }
}

}  // namespace dpsinter::train

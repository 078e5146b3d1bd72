#include "formats/deepmd_table.h"
#include "formats/tensorflow/match.h"

namespace dpsinter::tensorflow {

Spline match_table(const Term& tabulate, Terms& terms) {
  const Term& table = *tabulate.inputs[2];
  const Term& ranges = *tabulate.inputs[3];
  const std::size_t channels = tabulate.width / 4;
  if (ranges.width < 5 || table.width == 0 || table.width % (6 * channels) != 0) {
    refuse(tabulate, "a table of quintics");
  }
  std::optional<Spline> spline = formats::read_deepmd_table(
      terms.expand(table, {table.width}), terms.expand(ranges, {ranges.width}), channels);
  if (!spline) refuse(tabulate, "a range that fits its table");
  return *std::move(spline);
}

}  // namespace dpsinter::tensorflow

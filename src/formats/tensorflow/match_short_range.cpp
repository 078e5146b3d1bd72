// A short-range table: the energy is λ · (table + bias) + (1 - λ) · network.
#include "formats/tensorflow/match.h"
#include "formats/tensorflow/pattern.h"

namespace dpsinter::tensorflow {

std::optional<MatchedShortRange> match_short_range(const Term* energy) {
  Pattern form(1);
  if (!form.match(energy, "add(multiply(share, table), multiply(subtract(1, share), network))"))
    return std::nullopt;
  const auto biased = split_constant(form["table"], Op::add);
  const Term* table = biased ? biased->other : form["table"];
  const Term* share = form["share"];
  if (share->op != Op::soft_min || table->op != Op::pair_table || table->inputs[3] != share ||
      table->inputs[0] != share->inputs[0]) {
    refuse(*energy, "a short-range table");
  }
  return MatchedShortRange{form["network"], table, biased ? biased->constant->value(0) : 0};
}

ShortRange copy_short_range(const Term& table, std::size_t ntypes, Terms& terms) {
  const Node& share = *table.inputs[3]->node;
  const Term& info = *table.inputs[1];
  const Term& data = *table.inputs[2];
  const std::size_t intervals = data.width / (4 * ntypes * ntypes);
  if (info.width != 4 || info.value(2) != static_cast<double>(intervals) ||
      info.value(3) != static_cast<double>(ntypes)) {
    refuse(table, "a table for each pair of the model's types");
  }
  ShortRange copied{.alpha = share.attribute("alpha").number,
                    .inner = share.attribute("rmin").number,
                    .outer = share.attribute("rmax").number,
                    .start = info.value(0),
                    .step = info.value(1),
                    .coefficients = terms.expand(data, {ntypes, ntypes, intervals, 4}),
                    .from_graph = true};
  copied.coefficients.dtype = DType::float64;
  return copied;
}

}  // namespace dpsinter::tensorflow

// se_e2_r: a fifth of the mean, over all slots, of G_u(x).
#include "core/error.h"
#include "formats/tensorflow/block_matcher.h"

namespace dpsinter::tensorflow {

void match_se_r(const Term& descriptor, BlockMatcher& matcher) {
  Block& block = matcher.block;
  const auto scaled = split_constant(&descriptor, Op::multiply);
  if (!scaled || !is_number(scaled->constant, 0.2) || scaled->other->op != Op::mean ||
      scaled->other->groups != 1) {
    refuse(descriptor, "the descriptor se_e2_r, or a layer with a known activation");
  }
  block.family = SeR{};
  block.channels = descriptor.width;
  const Term* all = scaled->other->inputs[0];
  const bool joined = all->op == Op::concat && all->groups == 1;
  const std::vector<const Term*> parts = joined ? all->inputs : std::vector{all};
  if (parts.size() != block.ntypes) refuse(*all, "one embedding for each type of neighbour");
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    const Term& part = *parts[type];
    if (part.width != block.sel[type] * block.channels) refuse(part, "sel rows of embedding");
    if (part.width == 0 || part.is_zero()) continue;
    TypePair& pair = matcher.pair(type);
    const Term* x = nullptr;
    if (part.op == Op::table_values) {
      x = part.inputs[0];
      pair.embedding = matcher.add_table(part, block.channels);
    } else {
      const MatchedNetwork network = match_network(&part, matcher.terms);
      x = network.input;
      pair.embedding = matcher.add_network(network);
    }
    // One-sided types are excluded by a mask on x, and keep their G(0).
    if (x->is_zero() && x->width == block.sel[type]) {
      pair.exclusion = Exclusion::hidden;
    } else if (matcher.neighbor_type(*x, x->width) != type) {
      refuse(*x, fmt::format("s(r) of type {}", type));
    }
  }
}

}  // namespace dpsinter::tensorflow

// se_e3: for each two types of neighbour, the mean over their slots of x · G(x), where x is the
// product of two neighbours' vectors.
#include "formats/tensorflow/block_matcher.h"

namespace dpsinter::tensorflow {
namespace {

std::size_t type_of(const Term& vectors, const BlockMatcher& matcher) {
  if (vectors.op != Op::slice || vectors.offset != 1 || vectors.width != 3 * vectors.groups)
    refuse(vectors, "the vector part of the environment matrix");
  return matcher.neighbor_type(*vectors.inputs[0], vectors.groups);
}

}  // namespace

void match_se_t(const Term& descriptor, BlockMatcher& matcher) {
  Block& block = matcher.block;
  block.family = SeT{};
  block.channels = descriptor.width;
  std::vector<std::optional<std::size_t>> embeddings(block.pairs.size());
  for (const Term* part : summands(&descriptor, block.pairs.size())) {
    const auto scaled = split_constant(part, Op::multiply);
    const Term* sum = scaled ? scaled->other : part;
    const bool tabulated = sum->op == Op::tabulate && sum->inputs.size() == 4;
    if (!scaled || (!tabulated && sum->op != Op::contract) || sum->inputs[0]->op != Op::gram) {
      refuse(*part, "a known descriptor, or a layer with a known activation");
    }
    const Term& x = *sum->inputs[0];
    const std::size_t a = type_of(*x.inputs[0], matcher);
    const std::size_t b = type_of(*x.inputs[1], matcher);
    const std::size_t count = block.sel[a] * block.sel[b];
    const double factor = 1 / static_cast<double>(block.sel[a]) / static_cast<double>(block.sel[b]);
    if (x.groups != block.sel[a] || x.width != count || sum->groups != count ||
        !is_number(scaled->constant, factor) || embeddings[a * block.ntypes + b]) {
      refuse(*part, "one mean for each two types of neighbour");
    }
    const MatchedNetwork network = tabulated ? MatchedNetwork{.input = sum->inputs[3]}
                                             : match_network(sum->inputs[1], matcher.terms);
    if (network.input != &x)
      refuse(*network.input, "a layer with a known activation, or the same products");
    embeddings[a * block.ntypes + b] = embeddings[b * block.ntypes + a] =
        tabulated ? matcher.add_table(*sum, block.channels, /*both_signs=*/true)
                  : matcher.add_network(network);
  }
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    if (matcher.centre > 0 && block.pairs[index].embedding != embeddings[index])
      refuse(descriptor, "the same embeddings for every centre type");
    block.pairs[index].embedding = embeddings[index];
  }
}

}  // namespace dpsinter::tensorflow

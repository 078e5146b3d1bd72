// se_e2_a: T = Σ_u R_uᵀ · G_u(R_u[:, 0]) / N, where R_u is the part of the environment matrix that
// holds the neighbours of type u. With a type embedding, one G takes all of them.
#include <algorithm>

#include "core/error.h"
#include "formats/tensorflow/block_matcher.h"

namespace dpsinter::tensorflow {
namespace {

void set_embedding(BlockMatcher& matcher, std::size_t type, std::size_t index, const Term& source) {
  if (matcher.pair(type).embedding) refuse(source, "one embedding for each type of neighbour");
  matcher.pair(type).embedding = index;
}

// DeePMD-kit 1.x excludes a pair by an embedding that is a product with zeros.
bool is_excluded(const Term& embedded) {
  return embedded.op == Op::matmul && embedded.inputs[1]->is_zero();
}

// Up to DeePMD-kit 1.2, the embeddings of all types are joined and meet the whole environment.
void match_joined(const Term& rows, const Term& embedded, BlockMatcher& matcher) {
  const Block& block = matcher.block;
  if (&rows != &matcher.environment || embedded.groups != 1 ||
      embedded.inputs.size() != block.ntypes) {
    refuse(embedded, "one embedding for each type of neighbour");
  }
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    const Term& part = *embedded.inputs[type];
    if (part.width != block.sel[type] * block.channels) refuse(part, "sel rows of embedding");
    if (part.width == 0 || is_excluded(part)) continue;
    const MatchedNetwork network = match_network(&part, matcher.terms);
    const Term& x = *network.input;
    if (x.op != Op::slice || matcher.neighbor_type(*x.inputs[0], x.groups) != type) {
      refuse(x, fmt::format("a layer with a known activation, or s(r) of type {}", type));
    }
    BlockMatcher::require_scalar_part(x, *x.inputs[0]);
    set_embedding(matcher, type, matcher.add_network(network), part);
  }
}

// Fails unless the slots of a type all have the same `width` values.
void require_alike(const Term& constant, std::size_t type, std::size_t width,
                   BlockMatcher& matcher) {
  const std::size_t first = matcher.first_slot[type] * width;
  bool alike = constant.is_constant() && constant.width == matcher.slots() * width;
  matcher.terms.count_steps(matcher.block.sel[type] * width / 64);
  for (std::size_t i = width; alike && i < matcher.block.sel[type] * width; ++i)
    alike = constant.value(first + i) == constant.value(first + i - width);
  if (!alike) refuse(constant, "the same values for all slots of a type");
}

// One embedding for all of `rows`, with each slot's type values as an input.
void match_typed(const Term& rows, std::size_t embedding, const Term& values,
                 BlockMatcher& matcher) {
  Block& block = matcher.block;
  const bool masked = rows.op == Op::multiply;
  if ((masked ? rows.inputs[0] : &rows) != &matcher.environment)
    refuse(rows, "the environment matrix");
  const std::size_t width = values.width / matcher.slots();
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    const std::size_t slot = matcher.first_slot[type];
    if (block.sel[type] == 0) continue;
    require_alike(values, type, width, matcher);
    matcher.set_type_values(type, values, slot * width, width);
    if (masked) {
      const Term& mask = *rows.inputs[1];
      require_alike(mask, type, 4, matcher);
      const auto all = [&](double value) {
        return std::ranges::all_of(std::array{0, 1, 2, 3},
                                   [&](int k) { return mask.value(4 * slot + k) == value; });
      };
      if (all(0)) continue;
      if (!all(1)) refuse(mask, "a mask of excluded types");
    }
    set_embedding(matcher, type, embedding, values);
  }
}

void match_table(const Term& table, BlockMatcher& matcher) {
  const Term& rows = *table.inputs[3];
  BlockMatcher::require_scalar_part(*table.inputs[0], rows);
  const std::size_t index = matcher.add_table(table, matcher.block.channels);
  if (table.inputs.size() > 4) refuse(table, "a table with no type embedding");
  set_embedding(matcher, matcher.neighbor_type(rows, table.groups), index, table);
}

void match_product(const Term& product, BlockMatcher& matcher) {
  const Term& rows = *product.inputs[0];
  const Term* embedded = product.inputs[1];
  if (embedded->op == Op::concat) return match_joined(rows, *embedded, matcher);
  if (is_excluded(*embedded)) return;
  const MatchedNetwork network = match_network(embedded, matcher.terms);
  const bool joined = network.input->op == Op::concat;
  const Term* input = joined ? matcher.take_centre_values(network.input) : network.input;
  BlockMatcher::require_scalar_part(joined ? *input->inputs[0] : *input, rows);
  if (joined) return match_typed(rows, matcher.add_network(network), *input->inputs[1], matcher);
  set_embedding(matcher, matcher.neighbor_type(rows, product.groups), matcher.add_network(network),
                *embedded);
}

}  // namespace

void match_se_a(const Term& descriptor, BlockMatcher& matcher) {
  const Term* sum = matcher.match_products(descriptor);
  matcher.block.family = SeA{matcher.axes()};
  const std::vector<const Term*> parts = summands(sum, matcher.block.ntypes);
  for (const Term* part : parts) {
    if (part->op != Op::tabulate && part->op != Op::contract)
      refuse(*part, "the environment times an embedding");
    (part->op == Op::tabulate ? match_table : match_product)(*part, matcher);
  }
  // A block has one way of taking types, for all its pairs.
  const bool typed = matcher.block.types.mode != TypeMode::none;
  if (typed && matcher.block.embeddings.size() > 1) refuse(*sum, "one embedding for all types");
}

}  // namespace dpsinter::tensorflow

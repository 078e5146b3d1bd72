#include "formats/tensorflow/block_matcher.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/error.h"
#include "formats/deepmd_table.h"
#include "formats/tensorflow/trace.h"

namespace dpsinter::tensorflow {
namespace {

// The same for embeddings that are equal, and seldom for others.
double fingerprint(const Embedding& embedding) {
  const auto total = [](const Array& array) {
    return std::accumulate(array.values.begin(), array.values.end(), 0.0);
  };
  double sum = 0;
  if (const auto* spline = std::get_if<Spline>(&embedding)) {
    sum = total(spline->coefficients);
  } else {
    for (const Layer& layer : std::get<Network>(embedding).layers) {
      sum += total(layer.weight) + total(layer.bias);
    }
  }
  return std::isfinite(sum) ? sum : 0;
}

// Null for a term that depends on none.
const Term* environment_below(const Term* top, Terms& terms) {
  std::set<const Term*> seen;
  for (std::vector<const Term*> pending = {top}; !pending.empty();) {
    const Term* term = pending.back();
    pending.pop_back();
    if (term->op == Op::environment) return term;
    terms.count_steps(1);
    if (seen.insert(term).second)
      pending.insert(pending.end(), term->inputs.begin(), term->inputs.end());
  }
  return nullptr;
}

}  // namespace

BlockMatcher::BlockMatcher(const Term& matrix, std::size_t ntypes, Terms& all)
    : environment(matrix),
      terms(all),
      block{.ntypes = ntypes, .sel = read_sel(*matrix.node)},
      first_slot(block.sel.size() + 1),
      components_(is_radial(*matrix.node) ? 1 : 4),
      type_known_(ntypes) {
  std::partial_sum(block.sel.begin(), block.sel.end(), first_slot.begin() + 1);
  block.normalization = static_cast<double>(slots());
  terms.count_values(8 * ntypes * ntypes);
  block.pairs.resize(ntypes * ntypes);
}

std::size_t BlockMatcher::neighbor_type(const Term& rows, std::size_t count) const {
  const bool sliced = rows.op == Op::slice && rows.groups == 1;
  if ((sliced ? rows.inputs[0] : &rows) != &environment) refuse(rows, "the environment matrix");
  for (std::size_t type = 0; type < block.sel.size(); ++type) {
    if (rows.offset == components_ * first_slot[type] && rows.width == components_ * count &&
        count == block.sel[type] && count > 0) {
      return type;
    }
  }
  refuse(rows, "the slots of one type of neighbour");
}

void BlockMatcher::require_scalar_part(const Term& x, const Term& rows) {
  if (x.op == Op::slice && x.offset == 0 && x.width == x.groups && 4 * x.width == rows.width) {
    const Term& whole = *x.inputs[0];
    const bool same_slice = whole.op == Op::slice && rows.op == Op::slice &&
                            whole.inputs == rows.inputs && whole.groups == rows.groups &&
                            whole.offset == rows.offset && whole.width == rows.width;
    if (&whole == &rows || same_slice) return;
  }
  refuse(x, "a layer with a known activation, or s(r) of the same neighbours");
}

// Some versions build a one-sided embedding again for each centre type.
std::size_t BlockMatcher::store(Embedding embedding) {
  std::vector<std::size_t>& alike = by_fingerprint_[fingerprint(embedding)];
  terms.count_steps(alike.size());
  for (const std::size_t index : alike) {
    if (block.embeddings[index] == embedding) return index;
  }
  alike.push_back(block.embeddings.size());
  block.embeddings.push_back(std::move(embedding));
  return alike.back();
}

std::size_t BlockMatcher::add_network(const MatchedNetwork& network) {
  std::vector<const Term*> constants;
  for (const MatchedLayer& layer : network.layers)
    constants.insert(constants.end(), {layer.weight, layer.bias, layer.timestep});
  const auto [known, is_new] = networks_.try_emplace(constants, network, 0);
  if (!is_new && known->second.first.layers != network.layers) return store(network.copy(terms));
  if (is_new) known->second.second = store(network.copy(terms));
  return known->second.second;
}

std::size_t BlockMatcher::add_table(const Term& table, std::size_t channels, bool both_signs) {
  const Term& rows = *table.inputs[1];
  const Term& ranges = *table.inputs[2];
  const auto [known, is_new] = tables_.try_emplace({&rows, &ranges});
  if (!is_new) return known->second;
  if (ranges.width < 5 || rows.width == 0 || channels == 0 || rows.width % (6 * channels) != 0)
    refuse(table, "a table of quintics");
  std::optional<Spline> spline = formats::read_deepmd_table(
      terms.values_of(rows), terms.values_of(ranges), channels, both_signs);
  if (!spline) refuse(table, "a range that fits its table");
  return known->second = store(*std::move(spline));
}

void BlockMatcher::set_type_values(std::size_t type, const Term& constant, std::size_t first,
                                   std::size_t width) {
  Array& values = block.types.values;
  if (values.empty()) {
    terms.count_values(block.ntypes * width);
    values = {{block.ntypes, width}, std::vector<double>(block.ntypes * width)};
  }
  bool fits =
      constant.is_constant() && width == block.types.width() && first + width <= constant.width;
  terms.count_steps(width / 16);
  for (std::size_t i = 0; fits && i < width; ++i) {
    const double value = constant.value(first + i);
    if (type < block.ntypes && !type_known_[type]) values.values[type * width + i] = value;
    fits = value == (type < block.ntypes ? values[type * width + i] : 0);
  }
  if (!fits) refuse(constant, "one embedding for each type, and zeros for an empty slot");
  if (type < block.ntypes) type_known_[type] = true;
}

void BlockMatcher::set_gate(std::size_t neighbor, const Term& constant, std::size_t row) {
  Array& table = block.types.gate_table;
  if (table.empty()) {
    table.shape = {block.ntypes, block.ntypes + 1, block.channels};
    terms.count_values(block.pairs.size() * block.channels);
    table.values.resize(block.ntypes * (block.ntypes + 1) * block.channels);
  }
  for (std::size_t m = 0; m < block.channels; ++m)
    table.values[(centre * (block.ntypes + 1) + neighbor) * block.channels + m] =
        constant.value(row * block.channels + m);
}

const Term* BlockMatcher::take_centre_values(const Term* input) {
  const auto joins = [&](const Term* term) {
    return term->op == Op::concat && term->groups == slots() && term->inputs.size() == 2;
  };
  if (!joins(input)) refuse(*input, "s(r) and a type embedding");
  const bool two_sided = joins(input->inputs[0]);
  if (block.types.mode != TypeMode::none &&
      (block.types.mode != TypeMode::concat || block.types.two_sided != two_sided))
    refuse(*input, "the same inputs for every type");
  block.types.mode = TypeMode::concat;
  block.types.two_sided = two_sided;
  if (!two_sided) return input;
  const Term& own = *input->inputs[1];
  const std::size_t width = own.width / slots();
  for (std::size_t slot = 0; slot < slots(); ++slot)
    set_type_values(centre, own, slot * width, width);
  return input->inputs[0];
}

const Term* BlockMatcher::match_products(const Term& descriptor) {
  if (descriptor.op != Op::contract || descriptor.groups != 4) {
    refuse(descriptor, "a known descriptor, or a layer with a known activation");
  }
  const Term* moments = descriptor.inputs[0];
  const Term* axes = descriptor.inputs[1];
  if (axes != moments && (axes->op != Op::slice || axes->inputs[0] != moments ||
                          axes->groups != 4 || axes->offset != 0)) {
    refuse(*axes, "the first axis_neuron channels");
  }

  const auto scaled = split_constant(moments, Op::multiply);
  const Term* factor = scaled ? scaled->constant : nullptr;
  if (moments->op == Op::divide) factor = moments->inputs[1];
  const std::optional<double> number = factor ? factor->uniform() : std::nullopt;
  if (!number) refuse(*moments, "a division by the number of neighbours");
  double normalization = scaled ? 1 / *number : *number;
  if (scaled && 1 / std::round(normalization) == *number) {
    normalization = std::round(normalization);
  }

  if (block.channels == 0) {
    block.channels = moments->width / 4;
    axes_ = axes->width / 4;
    block.normalization = normalization;
  } else if (4 * block.channels != moments->width || block.normalization != normalization) {
    refuse(*moments, "the same channels and normalisation for every type");
  }
  return scaled ? scaled->other : moments->inputs[0];
}

// The op holds both cutoffs in float32, and subtracts them in it.
void BlockMatcher::read_cutoffs(std::vector<std::string>& caveats) {
  const Node& node = *environment.node;
  const bool radial = is_radial(node);
  if (!radial &&
      std::ranges::any_of(node.attribute("sel_r").integers, [](auto n) { return n != 0; }))
    fail("sel_r is not zero");
  block.rcut = node.attribute(radial ? "rcut" : "rcut_r").number;
  block.rcut_smth = node.attribute(radial ? "rcut_smth" : "rcut_r_smth").number;
  if (block.rcut_smth >= block.rcut) {
    caveats.push_back(fmt::format(
        "rcut_smth ({:g}) is not below rcut ({:g}), so the energy jumps at the cutoff, as it "
        "does in DeePMD-kit",
        block.rcut_smth, block.rcut));
    block.rcut_smth = block.rcut;
  }
  block.switch_width = dpsinter::round_to(DType::float32, block.rcut - block.rcut_smth);
}

// Returns how many slots, from the first, have the statistics that the pair is given.
std::size_t BlockMatcher::read_statistics(std::size_t type) {
  TypePair& types = pair(type);
  const std::size_t section = block.pooled() ? 0 : type;
  std::size_t regular = block.sel[section];
  // A graph's se_e2_r hides a pair by making every slot's x zero.
  const bool unused = !types.embedding && !std::holds_alternative<SeT>(block.family);
  if (unused || regular == 0 || types.exclusion == Exclusion::hidden) return regular;
  const Term& means = *environment.inputs[0];
  const Term& deviations = *environment.inputs[1];
  const std::size_t start = centre * environment.width + components_ * first_slot[section];
  types.mean = means.value(start);
  types.scalar_std = deviations.value(start);
  types.vector_std = deviations.value(components_ == 1 ? start : start + 1);

  for (std::size_t index = 0; section == type && index < components_ * block.sel[section];
       ++index) {
    const bool scalar = index % components_ == 0;
    const double deviation = deviations.value(start + index);
    const bool as_first = deviation == (scalar ? types.scalar_std : types.vector_std);
    // Enlarging sel needs means of zero. It fills the new slots with the first slot's deviations
    // out of order or, in older versions, with ones.
    const bool enlarged =
        index >= components_ && types.mean == 0 &&
        (deviation == types.scalar_std || deviation == types.vector_std || deviation == 1);
    if (means.value(start + index) != (scalar ? types.mean : 0) || !(as_first || enlarged)) {
      fail(
          "statistics (t_avg, t_std) that differ between the slots or directions of one pair of "
          "types are not supported, and those of types {} and {} do",
          centre, type);
    }
    if (!as_first) regular = std::min(regular, index / components_);
  }
  return regular;
}

Block BlockMatcher::finish(std::vector<std::string>& caveats) {
  with_context(describe(*environment.node), [&] { read_cutoffs(caveats); });
  for (std::size_t type = 0; type < block.ntypes; ++type) {
    const std::size_t all = block.sel[block.pooled() ? 0 : type];
    std::size_t regular = all;
    for (centre = 0; centre < block.ntypes; ++centre)
      regular = std::min(regular, read_statistics(type));
    if (regular == all) continue;
    caveats.push_back(
        fmt::format("sel of type {} was enlarged to {}, and DeePMD-kit normalises the added slots "
                    "unlike the others. Results differ from DeePMD-kit's for atoms with more than "
                    "{} neighbours of that type",
                    type, all, regular));
  }
  return std::move(block);
}

std::vector<const Term*> summands(const Term* sum, std::size_t most) {
  std::vector<const Term*> found;
  std::vector<const Term*> pending = {sum};
  for (std::size_t count = 0; !pending.empty(); ++count) {
    const Term* term = pending.back();
    pending.pop_back();
    if (count > 2 * most || term->width != sum->width)
      refuse(*sum, "one term for each type of neighbour");
    if (term->op == Op::add) {
      pending.insert(pending.end(), term->inputs.rbegin(), term->inputs.rend());
    } else if (!term->is_zero()) {
      found.push_back(term);
    }
  }
  return found;
}

MatchedBlock match_block(std::span<const Term* const> descriptors, Terms& terms,
                         std::vector<std::string>& caveats) {
  // A centre type that is excluded from every pair has a descriptor of zeros.
  const auto first =
      std::ranges::find_if(descriptors, [](const Term* term) { return !term->is_zero(); });
  if (first == descriptors.end()) fail("every pair of types is excluded");
  const Term* environment = nullptr;
  for (auto at = first; environment == nullptr && at != descriptors.end(); ++at)
    environment = environment_below(*at, terms);
  if (environment == nullptr) refuse(**first, "a known descriptor");

  BlockMatcher matcher(*environment, descriptors.size(), terms);
  if (is_pooled(*environment->node)) {
    match_se_atten(descriptors, matcher);
  } else {
    const bool products = (*first)->op == Op::contract;
    const auto match = is_radial(*environment->node) ? match_se_r
                       : products                    ? match_se_a
                                                     : match_se_t;
    for (; matcher.centre < descriptors.size(); ++matcher.centre) {
      if (!descriptors[matcher.centre]->is_zero()) match(*descriptors[matcher.centre], matcher);
    }
  }
  for (const Term* descriptor : descriptors) {
    if (descriptor->width != matcher.block.outputs())
      refuse(*descriptor, "descriptors of one size");
  }
  return {matcher.finish(caveats), environment};
}

}  // namespace dpsinter::tensorflow

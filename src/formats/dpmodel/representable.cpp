#include "formats/dpmodel/representable.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "model/pair_function.h"
#include "model/readout.h"

namespace dpsinter::dpmodel {
namespace {

void check_atten(const Block& block, const SeAtten& family) {
  if (block.damping == Damping::cubic)
    cannot_represent(
        "a graph's smooth type embedding has a cubic switch, and that of a .dp is quintic; "
        "\"transfer\" writes a .pb");
  if (family.mask_diagonal) cannot_represent("a .dp has no attn_mask");
  const bool fades = block.damping != Damping::none && block.types.mode == TypeMode::strip;
  if (!fades && std::ranges::any_of(block.pairs, &TypePair::mean))
    cannot_represent("in a .dp, an se_atten that is not smooth needs set_davg_zero");
}

// Each pair gets an embedding of its own, with the types' values in its first bias.
void fold_types(Block& block) {
  std::vector<Embedding> embeddings;
  std::vector<TypePair> pairs = block.pairs;
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    if (!pairs[index].embedding) continue;
    const PairFunction function = embedding_of(block, index / block.ntypes, index % block.ntypes);
    Network network = std::get<Network>(block.embeddings[function.embedding]);
    if (!fold_inputs(network.layers.front(), 1, function.type_inputs))
      cannot_represent("its type embedding goes into a layer with a skip connection");
    pairs[index].embedding = embeddings.size();
    embeddings.emplace_back(std::move(network));
  }
  block.embeddings = std::move(embeddings);
  block.pairs = std::move(pairs);
  block.types = {};
}

void simplify_block(Block& block) {
  if (const auto* family = std::get_if<Dpa4c>(&block.family)) {
    if (!family->pair_bias.empty()) cannot_represent("its charge state is fixed; use the original");
    return;
  }
  if (!block.projection.empty())
    cannot_represent("its radial channels are reduced; convert the original");
  if (block.switch_width <= 0) cannot_represent("its rcut_smth is not below its rcut");
  if (block.embeddings.empty()) cannot_represent("it excludes every pair of types");
  if (!std::holds_alternative<Network>(block.embeddings.front()) || !block.types.gate_table.empty())
    cannot_represent("`dp compress` has replaced its embedding nets; convert the original");
  if (!block.background.empty())
    cannot_represent(
        "the slots of the elements that were cut out still count; convert the whole model");
  if (const auto* atten = std::get_if<SeAtten>(&block.family)) return check_atten(block, *atten);
  if (block.types.mode != TypeMode::none) fold_types(block);
}

// Without a mean, it is all the same whether an excluded neighbour takes its slot.
void unify_hidden(Model& model) {
  for (std::size_t index = 0; index < model.ntypes * model.ntypes; ++index) {
    const auto hides = [&](const Block& block) {
      return !block.pairs[index].embedding || block.pairs[index].exclusion == Exclusion::hidden;
    };
    if (std::ranges::all_of(model.blocks, hides)) continue;
    for (Block& block : model.blocks) {
      TypePair& pair = block.pairs[index];
      if (pair.exclusion != Exclusion::hidden) continue;
      if (pair.mean != 0) cannot_represent("only some of its descriptors hide a pair of types");
      pair.exclusion = Exclusion::erased;
    }
  }
}

// The type's values become the end of the last block's output.
void append_type_input(Model& model) {
  Block& block = model.blocks.back();
  auto* atten = std::get_if<SeAtten>(&block.family);
  if (atten == nullptr || atten->appends_type ||
      block.types.values.values != model.type_input.values)
    cannot_represent("its fitting net takes a type embedding that is not that of a last se_atten");
  Head& head = model.head();
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    const std::optional<double> vacuum = constant_vacuum(model, head, type);
    if (!vacuum) cannot_represent("it has atom_ener with both a type embedding and parameters");
    head.inner_bias.values[type] -= *vacuum;
    head.subtracts_vacuum[type] = false;
  }
  atten->appends_type = true;
}

// DeePMD-kit describes the layers of all types' nets at once, by their widths.
void expand_fittings(Head& head) {
  for (Network& net : head.nets) {
    for (std::size_t index = 0; index < net.layers.size(); ++index) {
      Layer& layer = net.layers[index];
      if (layer.rounding) cannot_represent("its activations are rounded");
      multiply_out(layer);
      layer.weight.cast(std::max(layer.weight.dtype, DType::float32));
      const std::vector<Layer>& first = head.nets[0].layers;
      if (index >= first.size() || layer.outputs() != first[index].outputs())
        cannot_represent("the fitting nets of its types differ in their widths");
    }
  }
}

void arrange_fittings(Model& model) {
  Head& head = model.head();
  if (std::ranges::any_of(model.blocks, &Block::pooled)) {
    if (!model.type_input.empty()) append_type_input(model);
    const std::vector<bool>& subtracts = head.subtracts_vacuum;
    if (head.nets.size() > 1 || std::ranges::count(subtracts, !subtracts[0]) > 0)
      cannot_represent("with se_atten or dpa4c, all types need the same fitting net");
  } else {
    if (model.short_range) cannot_represent("in a .dp, only se_atten has a short-range table");
    head.separate_nets();
    for (std::size_t type = 0; type < model.ntypes; ++type) {
      Layer& first = head.nets[type].layers.front();
      if (!fold_inputs(first, model.descriptor_size(), model.type_input_of(type)))
        cannot_represent("its type embedding goes into a layer with a skip connection");
    }
  }
  model.type_input = {};
}

// DeePMD-kit divides T by the sum of today's `sel`.
void fold_normalization(Model& model) {
  std::vector<double> scales;
  for (Block& block : model.blocks) {
    if (block.is_dpa4c()) return;
    const double slots = std::reduce(block.sel.begin(), block.sel.end(), 0.0);
    const double ratio = slots / std::exchange(block.normalization, slots);
    if (ratio != 1 && model.head().takes_vectors()) cannot_represent("its sel was changed");
    const auto* atten = std::get_if<SeAtten>(&block.family);
    const std::size_t appended = atten != nullptr && atten->appends_type ? block.types.width() : 0;
    const int power = std::holds_alternative<SeT>(block.family)   ? 0
                      : std::holds_alternative<SeR>(block.family) ? 1
                                                                  : 2;
    scales.insert(scales.end(), block.outputs() - appended, std::pow(ratio, power));
    scales.insert(scales.end(), appended, 1);
  }
  for (Network& net : model.head().nets) {
    Layer& first = net.layers.front();
    for (std::size_t i = 0; i < scales.size() * first.outputs(); ++i) {
      const double scale = scales[i / first.outputs()];
      if (scale != 1 && first.residual)
        cannot_represent("its sel was changed, and its first fitting layer is residual");
      first.weight.values[i] *= scale;
    }
  }
}

// DeePMD-kit adds `out_bias` in float64, and would round the other constants to the model's
// precision.
void fold_constants(Head& head) {
  // A net has no scale if only excluded types use it.
  std::vector<std::optional<double>> net_scales(head.nets.size());
  for (std::size_t type = 0; type < head.ntypes(); ++type) {
    head.bias.values[type] = total_bias(head, type);
    head.inner_bias.values[type] = 0;
    const double scale = std::exchange(head.scale.values[type], 1);
    if (head.excluded[type]) continue;
    std::optional<double>& net_scale = net_scales[head.net_index[type]];
    if (net_scale.value_or(scale) != scale)
      cannot_represent("its types scale one fitting net differently");
    net_scale = scale;
  }
  for (std::size_t net = 0; net < head.nets.size(); ++net) {
    Layer& last = head.nets[net].layers.back();
    for (double& weight : last.weight.values) weight *= net_scales[net].value_or(0);
    last.bias.values[0] = 0;
  }
}

}  // namespace

void cannot_represent(std::string_view why) { fail("DeePMD-kit cannot represent it: {}", why); }

Model representable(Model model) {
  if (model.type_map.empty()) cannot_represent("it names no elements; add --name-types");
  if (model.long_range) cannot_represent("a .dp has no long-range part");
  for (Block& block : model.blocks) simplify_block(block);
  unify_hidden(model);
  expand_fittings(model.head());
  arrange_fittings(model);
  fold_normalization(model);
  if (model.head().is_energy()) fold_constants(model.head());
  return model;
}

}  // namespace dpsinter::dpmodel

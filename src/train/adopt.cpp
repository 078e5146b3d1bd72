#include "train/adopt.h"

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "model/jumps.h"
#include "model/select_types.h"
#include "model/validate.h"
#include "train/bias.h"
#include "train/layout.h"
#include "train/new_model.h"
#include "train/pair_file.h"

namespace dpsinter::train {
namespace {

// `own` is the descriptor's list, or null if the block keeps the exclusions that it has.
void exclude_pairs(const Settings& settings, const TypePairs* own, Block& block) {
  // PyTorch's back end leaves the neighbours of `exclude_types` in their slots.
  const Exclusion way = settings.backend == Backend::pytorch && !block.is_dpa4c()
                            ? Exclusion::erased
                            : Exclusion::hidden;
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    const std::size_t a = index / block.ntypes;
    const std::size_t b = index % block.ntypes;
    TypePair& pair = block.pairs[index];
    if (!pair.embedding && !block.is_dpa4c()) continue;
    if (lists(settings.model.hidden_pairs, a, b)) {
      pair.exclusion = Exclusion::hidden;
    } else if (own != nullptr && !lists(*own, a, b)) {
      pair.exclusion = Exclusion::none;
    } else if (own != nullptr && pair.exclusion == Exclusion::none) {
      pair.exclusion = way;
    }
    // The table of se_e3 belongs to two types of neighbour, and not to a centre and a neighbour.
    if (!pair.interacts() && !std::holds_alternative<SeT>(block.family)) pair.table.reset();
  }
}

// An atom with no energy has no share of its pairs' either.
void clear_silent_rows(Model& model) {
  if (!model.short_range) return;
  ShortRange& table = *model.short_range;
  const std::size_t count = table.coefficients.size() / model.ntypes;
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (!model.head().excluded[type]) continue;
    std::fill_n(&table.coefficients.values[type * count], count, 0.0);
    table.bias.values[type] = 0;
  }
}

}  // namespace

Model with_type_map(Model model, const std::vector<std::string>& names) {
  if (names.empty() || model.type_map.empty() || model.type_map == names)
    return with_names(std::move(model), names);
  const std::vector<std::size_t> kept = types_named(model, names);
  Model result = select_types(model, kept);
  for (std::size_t index = 0; index < model.blocks.size(); ++index) {
    Block& block = result.blocks[index];
    for (std::size_t pair = 0; pair < block.pairs.size(); ++pair) {
      std::size_t a = kept[pair / kept.size()];
      std::size_t b = kept[pair % kept.size()];
      if (std::holds_alternative<SeT>(block.family)) {
        if (pair / kept.size() > pair % kept.size()) continue;
        if (a > b) std::swap(a, b);
      }
      block.pairs[pair].table = model.blocks[index].pair(a, b).table;
    }
  }
  return result;
}

void impose_exclusions(const Settings& settings, bool describes, Model& model) {
  const std::vector<DescriptorSettings>& descriptors = settings.model.descriptors;
  require_excluded_types(settings.model, model.ntypes);
  const bool aligned = describes && descriptors.size() == model.blocks.size();
  for (const DescriptorSettings& own : descriptors) {
    if (describes && !aligned && !own.excluded.empty()) {
      fail(
          "{}.exclude_types fits none of the model's {} descriptors; give those pairs in "
          "model.pair_exclude_types",
          own.path, model.blocks.size());
    }
  }
  for (std::size_t i = 0; i < model.blocks.size(); ++i)
    exclude_pairs(settings, aligned ? &descriptors[i].excluded : nullptr, model.blocks[i]);
  Head& head = model.head();
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    if (settings.model.silences(type)) {
      head.excluded[type] = true;
      // A checkpoint gives this scale back, whatever it was.
      std::fill_n(&head.scale.values[type * head.width], head.width, 1.0);
      std::fill_n(&head.bias.values[type * head.width], head.width, 0.0);
    } else if (describes) {
      head.excluded[type] = false;
    }
  }
  clear_silent_rows(model);
}

void impose_short_range(const ShortRangeSettings& settings, Model& model) {
  const auto pooled = std::ranges::find_if(model.blocks, &Block::pooled);
  const bool typed = pooled == model.blocks.end();
  ShortRange table = model.short_range.value_or(ShortRange{
      .block = typed ? 0 : static_cast<std::size_t>(pooled - model.blocks.begin()),
      .bias = Array::of(settings.add_bias ? energy_bias(model) : std::vector<double>(model.ntypes)),
      .from_graph = typed});
  table.alpha = settings.alpha;
  table.inner = settings.inner;
  table.outer = settings.outer;
  const std::string text = read_file(settings.file, max_pair_file_bytes);
  with_context(settings.file, [&] { parse_pair_table(text, model.ntypes, model.rcut(), table); });
  model.short_range = std::move(table);
  clear_silent_rows(model);
}

void apply_bias_of_table(const ModelSettings& settings, Model& model) {
  const auto& table = settings.short_range;
  if (model.short_range && table && !table->add_bias)
    std::ranges::fill(model.short_range->bias.values, 0);
}

void warn_of_jumps(const std::string& input, Model& model) {
  const std::vector<std::string> known = std::exchange(model.caveats, {});
  note_jumps(model);
  for (const std::string& caveat : std::exchange(model.caveats, known)) {
    if (std::ranges::count(known, caveat) > 0) continue;
    log_warning("{}: {}", input, caveat);
    model.caveats.push_back(caveat);
  }
}

void impose_cutoffs(const ModelSettings& settings, Model& model) {
  Block& block = model.blocks[0];
  if (model.blocks.size() > 1 || settings.descriptors.size() > 1 || is_tabulated(block) ||
      block.is_dpa4c() || block.damping == Damping::cubic ||
      (model.short_range && !settings.short_range))
    return;
  const DescriptorSettings& own = settings.descriptors[0];
  block.protection = own.protection;
  // A graph's cutoffs are rounded to float32, which is no reason to change them.
  if (static_cast<float>(own.rcut) == static_cast<float>(block.rcut) &&
      static_cast<float>(own.rcut_smth) == static_cast<float>(block.rcut_smth))
    return;
  block.rcut = own.rcut;
  block.rcut_smth = own.rcut_smth;
  block.switch_width = own.rcut - own.rcut_smth;
}

std::vector<std::size_t> impose_atom_energies(const FittingSettings& settings, Model& model) {
  const auto& given = settings.atom_ener;
  if (given.size() > model.ntypes)
    fail("model.fitting_net.atom_ener has {} entries for {} types", given.size(), model.ntypes);
  std::vector<std::size_t> types;
  std::vector<double> bias = energy_bias(model);
  for (std::size_t type = 0; type < given.size(); ++type) {
    if (!given[type]) continue;
    types.push_back(type);
    bias[type] = given[type].value_or(0);
    model.head().subtracts_vacuum[type] = true;
  }
  if (!types.empty()) set_energy_bias(model, bias);
  return types;
}

std::function<bool(const std::string&)> trainable_arrays(const ModelSettings& settings,
                                                         const Model& model) {
  const std::vector<bool>& flags = settings.fitting.trainable;
  const std::size_t layers = model.head().net_of(0).layers.size();
  if (flags.size() != 1 && flags.size() != layers) {
    fail("model.fitting_net.trainable has {} entries for {} layers, with the last one",
         flags.size(), layers);
  }
  std::vector<std::string> fixed;  // The starts of names.
  for (std::size_t type = 0; type < model.ntypes; ++type) {
    for (std::size_t layer = 0; layer < layers; ++layer) {
      if (!flags[layer % flags.size()])
        fixed.push_back(fmt::format("fitting.{}.layer.{}.", type, layer));
    }
  }
  const bool types_fixed = settings.type_embedding && !settings.type_embedding->trainable;
  if (types_fixed) fixed.emplace_back("fitting.types");
  for (std::size_t block = 0; block < model.blocks.size(); ++block) {
    const DescriptorSettings& own = settings.descriptors[block % settings.descriptors.size()];
    const std::string start = fmt::format("descriptor.{}.", block);
    if (!own.trainable) fixed.push_back(start);
    if (types_fixed) fixed.push_back(start + "types");
    for (std::size_t layer = 0; layer < model_limits::layers && !own.trainable_norm; ++layer) {
      for (const char* part : {"scale", "shift"})
        fixed.push_back(fmt::format("{}attention.{}.{}", start, layer, part));
    }
  }
  return [fixed](const std::string& name) {
    return std::ranges::none_of(fixed,
                                [&](const std::string& start) { return name.starts_with(start); });
  };
}

}  // namespace dpsinter::train

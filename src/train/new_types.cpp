#include "train/new_types.h"

#include <fmt/ranges.h>

#include <numeric>

#include <set>

#include "core/error.h"
#include "core/log.h"
#include "core/random.h"
#include "core/text.h"
#include "model/select_types.h"
#include "model/validate.h"
#include "train/bias.h"
#include "train/layout.h"
#include "train/statistics.h"

namespace dpsinter::train {
namespace {

// Streams 0 and 1 of a seed order the data, and stream 2 draws a new model.
constexpr std::uint64_t new_types_stream = 3;

void require_room_for_types(const Model& model, const std::string& name) {
  const auto refuse = [&](std::string_view why) {
    fail("it has no element {} (it has {}), and {}; train a new model", quote(name),
         fmt::join(model.type_map, " "), why);
  };
  if (!std::ranges::all_of(model.blocks, &Block::pooled) || model.head().nets.size() > 1)
    refuse("only a model whose descriptors are all se_atten or dpa4c can learn a new one");
  if (std::ranges::any_of(model.blocks, is_tabulated))
    refuse("the fixed descriptor of a compressed model cannot learn a new one");
}

// The new rows are as large as the known ones. Arrays that were equal stay equal, which is what
// makes them train as one.
void draw_new_rows(Array& values, std::size_t known, std::uint64_t seed) {
  if (values.empty()) return;
  const std::span<double> all = values.values;
  const std::span<double> old = all.first(known * values.shape[1]);
  const double square = std::inner_product(old.begin(), old.end(), old.begin(), 0.0);
  const double size = std::sqrt(square / static_cast<double>(old.size()));
  Random random({seed, new_types_stream});
  for (double& value : all.subspan(old.size())) value = size * random.normal();
  values.cast(values.dtype);
}

}  // namespace

std::vector<std::size_t> new_types(const Model& model, const std::vector<std::string>& names) {
  std::vector<std::size_t> types;
  if (model.type_map.empty()) return types;
  for (std::size_t type = 0; type < names.size(); ++type) {
    if (std::ranges::count(model.type_map, names[type]) == 0) types.push_back(type);
  }
  return types;
}

Model with_new_types(const Model& model, const std::vector<std::string>& names,
                     std::uint64_t seed) {
  const std::vector<std::size_t> added = new_types(model, names);
  if (added.empty()) return model;
  require_room_for_types(model, names[added[0]]);
  const std::size_t known = model.ntypes;
  if (names.size() > model_limits::types)
    fail("{} types are past the limit of {}", names.size(), model_limits::types);

  // Each new type starts as a copy of the first, which gives every array its shape.
  std::vector<std::size_t> sources(known);
  std::iota(sources.begin(), sources.end(), 0);
  sources.resize(known + added.size());
  Model wider = select_types(model, sources);
  Head& head = wider.head();
  head.set_nets(model.head().nets);
  widen_bias(wider);
  for (std::size_t type = known; type < sources.size(); ++type) {
    wider.type_map[type] = names[added[type - known]];
    head.excluded[type] = false;
    if (head.is_energy()) head.scale.values[type] = 1;
    for (Array* bias : {&head.inner_bias, &head.bias})
      std::fill_n(&bias->values[type * head.width], head.width, 0.0);
    if (wider.short_range) wider.short_range->bias.values[type] = 0;
  }
  draw_new_rows(wider.type_input, known, seed);
  for (Block& block : wider.blocks) {
    draw_new_rows(block.types.values, known, seed);
    for (std::size_t index = 0; index < block.pairs.size(); ++index) {
      if (std::max(index / block.ntypes, index % block.ntypes) >= known)
        block.pairs[index].exclusion = Exclusion::none;
    }
  }
  return wider;
}

void fit_new_statistics(Model& model, std::span<const std::size_t> types, const Sample& sample) {
  std::set<int> present;
  sample.for_each([&](const Example& example) {
    present.insert(example.frame().types.begin(), example.frame().types.end());
  });
  for (const std::size_t type : types) {
    if (!present.contains(static_cast<int>(type))) {
      log_warning("the new element {} is in none of the frames that give the statistics",
                  model.type_map[type]);
    }
  }
  for (Block& block : model.blocks) {
    Block fitted = block;
    fit_statistics(fitted, sample,
                   /*zero_mean=*/std::ranges::none_of(block.pairs, &TypePair::mean));
    for (const std::size_t centre : types) {
      const std::size_t first = centre * block.ntypes;
      std::copy_n(&fitted.pairs[first], block.ntypes, &block.pairs[first]);
    }
  }
}

}  // namespace dpsinter::train

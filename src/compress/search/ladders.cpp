#include "compress/search/ladders.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compress/algorithms/tabulate.h"
#include "compress/channels.h"
#include "compress/plan.h"

namespace dpsinter::search {
namespace {

using Sizes = std::vector<std::size_t>;

// Each ladder runs from cheap to exact. A finer one costs a bisection only one more trial.
const Sizes rank_ladder = {3,  4,  5,  6,  7,  8,  10, 12, 14, 16, 20,
                           24, 28, 32, 36, 40, 48, 56, 64, 80, 96};
const Sizes axes_ladder = {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24};
// A reduced polarisability has an output for each pair of channels, so it gains only below this
// rank.
constexpr std::size_t polar_rank_limit = 48;
// A layer's cost rises in steps of a vector, and the shortest common vector has eight neurons.
constexpr std::size_t neuron_step = 8;
const Sizes width_ladder = {8,  16,  24,  32,  40,  48,  56,  64,  80,
                            96, 112, 128, 144, 160, 192, 224, 256, 384};
// Coarser tables than these gain nothing, and their roughness shows as drift.
const std::vector<double> tolerance_ladder = {1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 2e-5};
// The tolerance of DPA-4C's table bounds its worst point, which is far worse than a usual one.
const std::vector<double> series_ladder = {1, 0.5, 0.2, 0.1, 0.05, 0.02, 1e-2, 3e-3, 1e-3, 1e-4};
// A lower order is less work for each edge, but order 4 needs five times as many intervals as this.
constexpr std::size_t table_order = 8;

Sizes below(Sizes ladder, std::size_t limit) {
  std::erase_if(ladder, [&](std::size_t size) { return size >= limit; });
  return ladder;
}

class Ladders {
 public:
  Ladders(const Workshop& workshop, double force_budget, const Fits& fits)
      : workshop_(workshop), force_budget_(force_budget), fits_(fits) {}

  void run(const Shares& shares) {
    Model tabulated =
        coarsest_tables(fewest_channels(shares.descriptor), std::hypot(shares.descriptor, 0.25));
    // Each element needs far less of a net that they all share.
    if (tabulated.blocks[0].is_dpa4c())
      tabulated = workshop_.then(tabulated, {{"name", "separate_nets"}});
    std::vector<std::size_t> tried;
    for (const double pruning : shares.pruning) {
      const Model pruned = pruning > 0 ? fewest_neurons(tabulated, pruning) : tabulated;
      if (std::ranges::count(tried, width_of(pruned)) > 0) continue;
      tried.push_back(width_of(pruned));
      lowest_ranks(pruned);
    }
  }

 private:
  template <typename Setting>
  struct Found {
    Setting setting;
    Model model;
  };

  // The first setting of the ladder, which runs from cheap to exact, that stays within the share.
  template <typename Setting, typename Make>
  std::optional<Found<Setting>> first_within(const std::vector<Setting>& ladder, double share,
                                             Make make) {
    std::optional<Found<Setting>> found;
    for (std::size_t low = 0, high = ladder.size(); low < high;) {
      const std::size_t middle = (low + high) / 2;
      Model model = make(ladder[middle]);
      if (fits_(model, share)) {
        found = {ladder[middle], std::move(model)};
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return found;
  }

  static std::size_t width_of(const Model& model) {
    std::size_t widest = 0;
    const std::span<const Layer> layers = model.head().net_of(0).layers;
    for (const Layer& layer : layers.first(layers.size() - 1))
      widest = std::max(widest, layer.outputs());
    return widest;
  }

  Model fewest_channels(double share) {
    const Model& base = *workshop_.base;
    Sizes ranks, axes;
    for (const Block& block : base.blocks) {
      ranks.push_back(block.channels);
      axes.push_back(std::max<std::size_t>(axes_of(block.family), 1));
    }
    const auto reduced = [&] {
      return workshop_.then(base, {{"name", "radial_rank"}, {"rank", ranks}, {"axes", axes}});
    };
    const auto shrink = [&](std::size_t& size, const Sizes& ladder, double allowed) {
      const std::size_t before = size;
      const auto found = first_within(ladder, allowed, [&](std::size_t value) {
        size = value;
        return workshop_.tabulated(reduced());
      });
      size = found ? found->setting : before;
    };
    const bool polar = base.head().kind == Head::Kind::polar;
    for (std::size_t b = 0; b < base.blocks.size(); ++b) {
      if (!can_reduce(base, b)) continue;
      const double allowed =
          share * std::sqrt(static_cast<double>(b + 1) / static_cast<double>(base.blocks.size()));
      shrink(ranks[b], below(rank_ladder, std::min(ranks[b], polar ? polar_rank_limit : SIZE_MAX)),
             0.85 * allowed);
      shrink(axes[b], below(axes_ladder, std::min(ranks[b], axes[b])), allowed);
    }
    return reduced();
  }

  Model coarsest_tables(const Model& model, double share) {
    const auto found = first_within(
        model.blocks[0].is_dpa4c() ? series_ladder : tolerance_ladder, share,
        [&](double tolerance) { return workshop_.tabulated(model, table_order, tolerance); });
    return found ? found->model : workshop_.tabulated(model);
  }

  Model fewest_neurons(const Model& model, double share) {
    const Sizes ladder = below(width_ladder, width_of(model));
    const auto found = first_within(ladder, share, [&](std::size_t width) {
      return workshop_.then(model,
                            {{"name", "prune"}, {"neurons", width}, {"multiple", neuron_step}});
    });
    return found ? found->model : model;
  }

  void lowest_ranks(const Model& model) {
    const std::vector<double> fractions = {2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05};
    first_within(fractions, 1, [&](double fraction) {
      const double tolerance = fraction * force_budget_;
      return workshop_.then(model, {{"name", "low_rank"}, {"tolerance", tolerance}});
    });
  }

  const Workshop& workshop_;
  double force_budget_;
  const Fits& fits_;
};

}  // namespace

Model Workshop::then(Model model, const nlohmann::ordered_json& algorithm) const {
  poll();
  const Plan plan = parse_plan("[" + algorithm.dump() + "]", false);
  return apply_recipe(plan.recipe, std::move(model), {threads, calibration});
}

Model Workshop::tabulated(Model model, std::size_t order, double tolerance) const {
  TableOptions options = tables;
  options.order = order;
  options.tolerance = tolerance;
  return apply_recipe({make_tabulate(options)}, std::move(model), {threads});
}

void climb_ladders(const Workshop& workshop, double force_budget, const Shares& shares,
                   const Fits& fits) {
  Ladders(workshop, force_budget, fits).run(shares);
}

std::string summary_of(const Model& model) {
  std::vector<std::string> blocks;
  std::size_t order = 0;
  for (const Block& block : model.blocks) {
    const std::size_t axes = axes_of(block.family);
    const auto* dpa4c = std::get_if<Dpa4c>(&block.family);
    blocks.push_back(fmt::format("{} channels{}",
                                 dpa4c != nullptr ? dpa4c->channels : block.channels,
                                 axes > 0 ? fmt::format(" by {} axes", axes) : ""));
    for (const TypePair& pair : block.pairs) order = pair.table ? pair.table->order() : order;
  }
  // A type that the frames lacked has a net of one layer.
  const Network& net = *std::ranges::max_element(
      model.head().nets, {}, [](const Network& one) { return one.layers.size(); });
  std::size_t weights = 0;
  std::vector<std::size_t> neurons;
  for (const Layer& layer : net.layers) {
    weights += layer.weight.size() + layer.factor.size();
    neurons.push_back(layer.outputs());
  }
  neurons.pop_back();
  const bool retrained = std::ranges::count(model.history, "retrain", &Step::algorithm) > 0;
  return fmt::format(
      "{} descriptor values for each atom ({}{}) and a fitting net of {} weights{}{}{}",
      model.descriptor_size(), fmt::join(blocks, " and "),
      order > 0 ? fmt::format(", in tables of order {}", order) : "", weights,
      neurons.empty() ? "" : fmt::format(" (layers of {} neurons)", fmt::join(neurons, ", ")),
      model.precision() == DType::float64 ? ", in float64" : "", retrained ? ", retrained" : "");
}

}  // namespace dpsinter::search

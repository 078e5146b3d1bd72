// The search without training. Errors of the stages add in squares, so each stage gets a rising
// share of the budget, and the smallest setting that stays within it is found by bisection.
#include <algorithm>

#include "compress/channels.h"
#include "compress/search/trials.h"

namespace dpsinter::search {
namespace {

constexpr int most_rounds = 4;

using Sizes = std::vector<std::size_t>;

// Each ladder runs from cheap to exact. A finer one costs a bisection only one more trial.
const Sizes rank_ladder = {3,  4,  5,  6,  7,  8,  10, 12, 14, 16, 20,
                           24, 28, 32, 36, 40, 48, 56, 64, 80, 96};
const Sizes axes_ladder = {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24};
// A layer's cost rises in steps of a vector, and the shortest common vector has eight neurons.
constexpr std::size_t neuron_step = 8;
const Sizes width_ladder = {8,  16,  24,  32,  40,  48,  56,  64,  80,
                            96, 112, 128, 144, 160, 192, 224, 256, 384};
// Coarser tables than these gain nothing, and their roughness shows as drift.
const std::vector<double> tolerance_ladder = {1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 2e-5};
// A lower order is less work for each edge, but order 4 needs five times as many intervals as this.
constexpr std::size_t table_order = 8;

Sizes below(Sizes ladder, std::size_t limit) {
  std::erase_if(ladder, [&](std::size_t size) { return size >= limit; });
  return ladder;
}

class Reductions {
 public:
  explicit Reductions(Trials& trials) : trials_(trials) {}

  // `share` of the allowance goes to the descriptor.
  void run(double share) {
    const Model tabulated = coarsest_tables(fewest_channels(share), std::hypot(share, 0.25));
    std::vector<std::size_t> tried;
    for (const double pruning : {1.0, std::sqrt((1 + share * share) / 2), 0.0}) {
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
      const Candidate& candidate = trials_.judge(model);
      if (candidate.within(share * trials_.allowance())) {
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
    for (const Layer& layer : model.energy().net_of(0).layers)
      widest = std::max(widest, layer.outputs());
    return widest;
  }

  Model fewest_channels(double share) {
    const Model& base = trials_.base();
    Sizes ranks, axes;
    for (const Block& block : base.blocks) {
      ranks.push_back(block.channels);
      axes.push_back(std::max<std::size_t>(axes_of(block.family), 1));
    }
    const auto reduced = [&] {
      return trials_.then(base, {{"name", "radial_rank"}, {"rank", ranks}, {"axes", axes}});
    };
    const auto shrink = [&](std::size_t& size, const Sizes& ladder, double allowed) {
      const std::size_t before = size;
      const auto found = first_within(ladder, allowed, [&](std::size_t value) {
        size = value;
        return trials_.tabulated(reduced());
      });
      size = found ? found->setting : before;
    };
    for (std::size_t b = 0; b < base.blocks.size(); ++b) {
      if (!can_reduce(base, b)) continue;
      const double allowed =
          share * std::sqrt(static_cast<double>(b + 1) / static_cast<double>(base.blocks.size()));
      shrink(ranks[b], below(rank_ladder, ranks[b]), 0.85 * allowed);
      shrink(axes[b], below(axes_ladder, std::min(ranks[b], axes[b])), allowed);
    }
    return reduced();
  }

  Model coarsest_tables(const Model& model, double share) {
    const auto found = first_within(tolerance_ladder, share, [&](double tolerance) {
      return trials_.tabulated(model, table_order, tolerance);
    });
    return found ? found->model : trials_.tabulated(model);
  }

  Model fewest_neurons(const Model& model, double share) {
    const Sizes ladder = below(width_ladder, width_of(model));
    const auto found = first_within(ladder, share, [&](std::size_t width) {
      return trials_.then(model,
                          {{"name", "prune"}, {"neurons", width}, {"multiple", neuron_step}});
    });
    return found ? found->model : model;
  }

  void lowest_ranks(const Model& model) {
    const std::vector<double> fractions = {2, 1.4, 1, 0.7, 0.5, 0.35, 0.25, 0.18, 0.12, 0.08, 0.05};
    first_within(fractions, 1, [&](double fraction) {
      const double tolerance = fraction * trials_.setup().budget.force;
      return trials_.then(model, {{"name", "low_rank"}, {"tolerance", tolerance}});
    });
  }

  Trials& trials_;
};

}  // namespace

void search_reductions(Trials& trials) {
  const bool ample = trials.judge(trials.tabulated(trials.base())).within(trials.allowance());
  trials.settle();
  if ((!ample || trials.best() == nullptr) && trials.base().precision() < DType::float64) {
    trials.use_float64();
    trials.judge(trials.tabulated(trials.base()));
    trials.settle();
  }
  if (trials.best() == nullptr) return;
  // If other frames prove harder than the tuning frames, it goes round again.
  for (int round = 0; round < most_rounds; ++round) {
    const double allowance = trials.allowance();
    const std::size_t surprises = trials.surprises();
    for (const double share : {0.4, 0.75}) {
      Reductions(trials).run(share);
      trials.settle();
    }
    if (trials.allowance() >= 0.95 * allowance && trials.surprises() == surprises) break;
  }
}

}  // namespace dpsinter::search

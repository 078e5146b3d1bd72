// Keeps the few combinations of a block's channels that the forces depend on.
#include "compress/algorithms/configured.h"
#include "compress/channels.h"
#include "compress/spreads.h"

namespace dpsinter {
namespace {

class RadialRank final : public Configured {
 public:
  explicit RadialRank(Section& config)
      : ranks_(read_sizes(config, "rank")), axes_(read_sizes(config, "axes")) {
    config.value({"rank"});
  }

  Model apply(Model model, const AlgorithmContext& context) const override {
    const Spreads* spreads = nullptr;
    const std::size_t blocks = model.blocks.size();
    for (std::size_t b = 0; b < blocks; ++b) {
      const BlockInputs now(model, b);
      const std::size_t rank = size_for(ranks_, "rank", b, blocks, now.channels);
      const std::size_t axes = size_for(axes_, "axes", b, blocks, std::min(rank, now.axes));
      if (!can_reduce(model, b) || (rank == now.channels && axes == now.axes)) continue;
      if (spreads == nullptr) spreads = &context.data().spreads(model, {.moments = true});
      const bool jointly = reduction_of(model.blocks[b].family) == Reduction::jointly;
      std::vector<linear::Basis> bases;
      for (std::size_t type = 0; type < (jointly ? 1 : model.ntypes); ++type) {
        const linear::Spread spread =
            spreads->of(Spreads::Place::moments, b, jointly ? std::nullopt : std::optional(type));
        linear::Basis basis = linear::balanced_basis(spread).leading(rank);
        if (axes > 0 && axes < rank) {
          basis = linear::decoupled(linear::with_axes_first(basis, spread, now.axes, axes),
                                    spread.variation, axes);
        }
        bases.push_back(std::move(basis));
      }
      rebase(model, b, bases, axes);
    }
    return model;
  }

 private:
  std::vector<std::size_t> ranks_;
  std::vector<std::size_t> axes_;
};

}  // namespace

std::unique_ptr<Configured> make_radial_rank(Section& config) {
  return std::make_unique<RadialRank>(config);
}

}  // namespace dpsinter

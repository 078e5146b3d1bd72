// Removes neurons, channels and axes at once. Those that stay take over what they can predict.
#include "compress/algorithms/prune.h"

#include "compress/neurons.h"
#include "compress/spreads.h"

namespace dpsinter {
namespace {

void prune_block(Model& model, std::size_t block, std::size_t channels, std::size_t axes,
                 const Spreads& measured) {
  const BlockInputs now(model, block);
  const bool jointly = reduction_of(model.blocks[block].family) == Reduction::jointly;
  std::vector<linear::Spread> spreads;
  for (std::size_t type = 0; type < (jointly ? 1 : model.ntypes); ++type) {
    spreads.push_back(
        measured.of(Spreads::Place::moments, block, jointly ? std::nullopt : std::optional(type)));
  }
  const linear::Indices kept =
      linear::select(spreads, linear::select(spreads, {}, axes, now.axes), channels, now.channels);
  const Eigen::Index size = linear::index(now.channels);
  const linear::Matrix identity = linear::Matrix::Identity(size, size);
  std::vector<linear::Basis> bases;
  bases.reserve(spreads.size());
  for (const linear::Spread& spread : spreads) {
    bases.push_back(
        linear::decoupled({identity(Eigen::all, kept), linear::regression(spread.variation, kept)},
                          spread.variation, axes));
  }
  rebase(model, block, bases, axes);
}

void prune_chain(Network& network, std::size_t net, const Chain& chain, std::size_t width,
                 const Spreads& measured) {
  const std::size_t now = network.layers[chain.first].outputs();
  std::vector<linear::Spread> spreads;
  for (std::size_t l = chain.first + 1; l <= chain.last + 1; ++l) {
    const linear::Matrix matrix = matrix_of(network.layers[l]);
    spreads.push_back(measured.of_net(Spreads::Place::input, l, net));
    spreads.back().importance = linear::product(
        linear::product(matrix, measured.of_net(Spreads::Place::sum, l, net).importance),
        matrix.transpose());
  }
  linear::Indices kept = linear::select(spreads, {}, width, now);
  std::ranges::sort(kept);
  for (std::size_t i = 0; i < spreads.size(); ++i) {
    Layer& reader = network.layers[chain.first + 1 + i];
    const linear::Spread& spread = spreads[i];
    const linear::Matrix fit = linear::regression(spread.variation, kept);
    const linear::Matrix missed = spread.mean - linear::product(spread.mean(Eigen::all, kept), fit);
    add_to_bias(reader, linear::product(missed, matrix_of(reader)));
    linear::Matrix entry = linear::to_matrix(reader.entry());
    entry(kept, Eigen::all) = linear::product(fit, entry);
    reader.entry() = linear::to_array(entry, reader.entry().dtype);
  }
  keep_neurons(network, chain, kept);
}

class Prune final : public Configured {
 public:
  explicit Prune(PruneSizes sizes) : sizes_(std::move(sizes)) {}

  Model apply(Model model, const AlgorithmContext& context) const override {
    const Spreads* spreads = nullptr;
    for (std::size_t b = 0; b < model.blocks.size(); ++b) {
      const BlockInputs now(model, b);
      const auto [channels, axes] = sizes_.of_block(model, b);
      if (channels == now.channels && axes == now.axes) continue;
      if (spreads == nullptr) spreads = &context.data().spreads(model, {.moments = true});
      prune_block(model, b, channels, axes, *spreads);
    }
    spreads = nullptr;
    for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
      Network& network = model.head().nets[net];
      // In order, so that a chain's readers still have the outputs that were measured.
      for (const Chain& chain : chains_of(network)) {
        const std::size_t width = width_for(network, chain, sizes_.neurons);
        if (width == network.layers[chain.first].outputs()) continue;
        if (spreads == nullptr)
          spreads = &context.data().spreads(model, {.sums = true, .neurons = true});
        prune_chain(network, net, chain, width, *spreads);
      }
    }
    return model;
  }

 private:
  PruneSizes sizes_;
};

}  // namespace

std::array<std::size_t, 2> PruneSizes::of_block(const Model& model, std::size_t block) const {
  const BlockInputs now(model, block);
  if (!can_reduce(model, block)) return {now.channels, now.axes};
  const std::size_t blocks = model.blocks.size();
  const std::size_t kept = size_for(channels, "channels", block, blocks, now.channels);
  return {kept, size_for(axes, "axes", block, blocks, std::min(kept, now.axes))};
}

std::unique_ptr<Configured> make_prune(Section& config) {
  PruneSizes sizes{read_sizes(config, "neurons"), read_sizes(config, "channels"),
                   read_sizes(config, "axes")};
  // The engine works on whole vectors, so a width between two multiples costs as much as the next.
  const std::size_t multiple = config.count({"multiple"}, {1, 1024}, 16);
  for (std::vector<std::size_t>* widths : {&sizes.neurons, &sizes.channels}) {
    for (std::size_t& width : *widths) width = (width + multiple - 1) / multiple * multiple;
  }
  const bool gradual = config.flag({"gradual"}, false);
  const double start = gradual ? config.number({"start"}, {0, 1}, 0.05) : 0;
  const double end = gradual ? config.number({"end"}, {start, 1}, std::max(start, 0.5)) : 0;
  if (sizes.neurons.empty() && sizes.channels.empty() && sizes.axes.empty()) {
    config.finish();  // It names a misspelt key.
    config.refuse("neurons", "or channels or axes is needed");
  }
  if (gradual) return make_gradual_prune(std::move(sizes), start, end);
  return std::make_unique<Prune>(std::move(sizes));
}

}  // namespace dpsinter

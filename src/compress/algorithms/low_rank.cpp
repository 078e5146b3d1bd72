// Replaces the matrix of a hidden fitting layer by two thin ones.
#include "compress/algorithms/configured.h"
#include "compress/channels.h"
#include "compress/neurons.h"
#include "compress/spreads.h"

namespace dpsinter {
namespace {

class LowRank final : public Configured {
 public:
  explicit LowRank(Section& config) : ranks_(read_sizes(config, "rank")) {
    if (config.has({"tolerance"})) tolerance_ = config.number({"tolerance"}, {0, 1e3});
    if (config.has({"tolerance"}) == config.has({"rank"}))
      config.refuse("rank", "or tolerance is needed, and only one of them");
  }

  Model apply(Model model, const AlgorithmContext& context) const override {
    const Spreads& spreads = context.data().spreads(model, {.sums = true});
    const std::size_t twins = twin_rows(model).size();
    for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
      std::vector<Layer>& layers = model.head().nets[net].layers;
      for (std::size_t l = 0; l + 1 < layers.size(); ++l) {
        Layer& layer = layers[l];
        const linear::Spread spread = spreads.of_net(Spreads::Place::sum, l, net);
        std::vector<double> losses;
        const linear::Basis basis = linear::balanced_basis(spread, &losses);
        const std::size_t rank = size_for(ranks_, "rank", l, layers.size() - 1, rank_for(losses));
        if (cheaper(layer, layer.inputs() - (l == 0 ? twins : 0), rank))
          factor(layer, basis.leading(rank), spread.mean);
      }
    }
    return model;
  }

 private:
  // The losses count each squared error about twice, for each of three axes.
  std::size_t rank_for(const std::vector<double>& losses) const {
    std::size_t rank = losses.size();
    if (!ranks_.empty()) return rank;
    for (double lost = 0; rank > 1; --rank) {
      lost += losses[rank - 1] / 6;
      if (lost > tolerance_ * tolerance_) break;
    }
    return std::min(losses.size(), (rank + 7) / 8 * 8);
  }

  static bool cheaper(const Layer& layer, std::size_t inputs, std::size_t rank) {
    if (!layer.factor.empty()) return rank < layer.weight.shape[0];
    return rank * (inputs + layer.outputs()) < inputs * layer.outputs();
  }

  static void factor(Layer& layer, const linear::Basis& basis, const linear::Matrix& mean) {
    const DType dtype = layer.weight.dtype;
    layer.factor = linear::to_array(linear::product(matrix_of(layer), basis.encode), dtype);
    layer.weight = linear::to_array(basis.decode, dtype);
    add_to_bias(layer, mean - linear::product(linear::product(mean, basis.encode), basis.decode));
  }

  std::vector<std::size_t> ranks_;
  double tolerance_ = 0;
};

}  // namespace

std::unique_ptr<Configured> make_low_rank(Section& config) {
  return std::make_unique<LowRank>(config);
}

}  // namespace dpsinter

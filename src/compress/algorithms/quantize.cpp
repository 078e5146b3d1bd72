// Rounds the hidden fitting layers' matrices to integers after training.
#include "compress/algorithms/configured.h"
#include "compress/channels.h"
#include "compress/neurons.h"
#include "compress/spreads.h"

namespace dpsinter {
namespace {

class Quantize final : public Configured {
 public:
  explicit Quantize(Section& config)
      : quantizer_(read_quantizer(config)),
        compensates_(config.choice({"method"}, {"nearest", "compensated"}, "nearest") !=
                     "nearest") {}

  Model apply(Model model, const AlgorithmContext& context) const override {
    const Spreads* spreads = nullptr;
    for_each_hidden_matrix(model, [&](const HiddenMatrix& matrix) {
      if (matrix.array.dtype == DType::int8) return;
      if (compensates_ && spreads == nullptr)
        spreads = &context.data().spreads(model, {.descriptor = true, .neurons = true});
      merge_twins(matrix.array, matrix.twins);
      const Grid grid = quantizer_.grid_for(matrix.array);
      if (spreads == nullptr) return quantizer_.store(matrix.array, grid);

      Layer& layer = model.head().nets[matrix.net].layers[matrix.layer];
      const linear::Spread inputs =
          spreads->of_net(Spreads::Place::input, matrix.layer, matrix.net);
      linear::Matrix variation = inputs.variation;
      if (&matrix.array != &layer.entry()) {
        const linear::Matrix factor = linear::to_matrix(layer.factor);
        variation = linear::product(factor.transpose(), linear::product(variation, factor));
      }
      const linear::Matrix before = matrix_of(layer);
      compensate(matrix, grid, variation);
      quantizer_.store(matrix.array, grid);
      add_to_bias(layer, linear::product(inputs.mean, before - matrix_of(layer)));
    });
    return model;
  }

  // Training widens them.
  Model convert(Model model, const train::State* /*checkpoint*/,
                const AlgorithmContext& context) const override {
    return apply(std::move(model), context);
  }

 private:
  // Rounds one row at a time, and moves the rows still to come so as to undo its error (Frantar et
  // al., GPTQ, 2022). The inputs that vary most go first, when there is most left to move.
  void compensate(const HiddenMatrix& matrix, const Grid& grid,
                  const linear::Matrix& variation) const {
    linear::Indices zeroed;
    for (const auto& twin : matrix.twins) zeroed.push_back(twin[0]);
    linear::Indices rows = linear::others(zeroed, matrix.array.shape[0]);
    std::ranges::sort(rows, std::greater(), [&](std::size_t row) {
      return std::pair(variation(linear::index(row), linear::index(row)), row);
    });
    const linear::Matrix root = linear::inverse_root(variation(rows, rows), 1e-4);
    const std::size_t width = matrix.array.shape[1];
    std::vector<double> error(width);
    for (std::size_t r = 0; r < rows.size(); ++r) {
      const double* shares = root.row(linear::index(r)).data();
      double* row = &matrix.array.values[rows[r] * width];
      for (std::size_t i = 0; i < width; ++i) error[i] = row[i] - quantizer_.round(grid, i, row[i]);
      for (std::size_t later = r + 1; later < rows.size(); ++later) {
        const double share = shares[later] / shares[r];
        row = &matrix.array.values[rows[later] * width];
        for (std::size_t i = 0; i < width; ++i) row[i] -= share * error[i];
      }
    }
  }

  Quantizer quantizer_;
  bool compensates_;
};

}  // namespace

std::unique_ptr<Configured> make_quantize(Section& config) {
  return std::make_unique<Quantize>(config);
}

}  // namespace dpsinter

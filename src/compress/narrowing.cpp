#include "compress/narrowing.h"

#include <algorithm>

#include "compress/channels.h"
#include "compress/neurons.h"

namespace dpsinter {

void for_each_hidden_matrix(Model& model, const std::function<void(const HiddenMatrix&)>& visit) {
  for (std::size_t net = 0; net < model.head().nets.size(); ++net) {
    std::vector<Layer>& layers = model.head().nets[net].layers;
    auto twins = twin_rows(model);
    for (std::size_t l = 0; l + 1 < layers.size(); ++l) {
      for (Array* array : {&layers[l].factor, &layers[l].weight}) {
        if (array->empty()) continue;
        visit({net, l, array_name(net, l, array == &layers[l].factor), *array,
               std::exchange(twins, {})});
      }
    }
  }
}

Grid Quantizer::grid_for(const Array& matrix) const {
  const std::size_t columns = matrix.shape[1];
  const std::size_t groups = per_channel ? columns : 1;
  std::vector<double> low(groups), high(groups);
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    low[i % groups] = std::min(low[i % groups], matrix[i]);
    high[i % groups] = std::max(high[i % groups], matrix[i]);
  }
  Grid grid;
  for (std::size_t column = 0; column < columns; ++column) {
    const double from = low[column % groups];
    const double to = high[column % groups];
    const double step =
        symmetric ? std::max(to / most(), from / least()) : (to - from) / (most() - least());
    const double scale = round_to(DType::float32, std::max(step, 1e-30));
    grid.scale.push_back(scale);
    grid.zero_point.push_back(symmetric ? 0 : least() - std::round(from / scale));
  }
  return grid;
}

double Quantizer::code(const Grid& grid, std::size_t index, double value) const {
  return std::clamp<double>(grid.code(index, value), least(), most());
}

void Quantizer::store(Array& matrix, const Grid& grid) const {
  for (std::size_t i = 0; i < matrix.size(); ++i) matrix.values[i] = round(grid, i, matrix[i]);
  matrix.grid = grid;
  matrix.cast(DType::int8);
}

}  // namespace dpsinter

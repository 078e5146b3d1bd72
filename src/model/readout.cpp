#include "model/readout.h"

#include <algorithm>

#include "model/model.h"

namespace dpsinter {

Readout readout_of(const Head& head, std::size_t type, std::size_t output) {
  const std::size_t index = type * head.width + output;
  return {.scale = head.excluded[type] ? 0 : head.scale[index],
          .inner_bias = head.inner_bias[index],
          .bias = head.bias[index]};
}

double last_layer_bias(const Head& head, std::size_t type, std::size_t output) {
  return head.subtracts_vacuum[type] ? 0 : head.net_of(type).layers.back().bias[output];
}

double total_bias(const Head& head, std::size_t type, std::size_t output) {
  return readout_of(head, type, output).value(last_layer_bias(head, type, output), 0);
}

std::optional<double> constant_vacuum(const Model& model, const Head& head, std::size_t type,
                                      std::size_t output) {
  if (!head.subtracts_vacuum[type]) return 0.0;
  if (model.takes_parameters()) return std::nullopt;
  std::vector<double> input(model.input_size());
  std::ranges::copy_backward(model.type_input_of(type), input.end());
  return outputs_of(head.net_of(type), input)[output];
}

}  // namespace dpsinter

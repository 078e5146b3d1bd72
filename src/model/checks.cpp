#include "model/checks.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace dpsinter {
namespace {

void validate_layer(const Layer& layer, std::size_t inputs, bool reducible = false) {
  if (!reducible && (!layer.factor.empty() || layer.rounding))
    fail("only a hidden fitting layer can have a factor or be rounded");
  if (layer.weight.shape.size() != 2) fail("the weight is not a matrix");
  const std::size_t outputs = layer.outputs();
  require_count("the number of inputs", inputs, model_limits::width);
  require_count("the number of outputs", outputs, model_limits::width);
  const std::size_t rank = layer.factor.empty() ? inputs : layer.weight.shape[0];
  require_count("the rank", rank, model_limits::width);
  if (!layer.factor.empty()) require_shape("the factor", layer.factor, {inputs, rank});
  require_shape("the weight", layer.weight, {rank, outputs});
  if (const auto& rounding = layer.rounding) {
    if (!(rounding->step >= 1e-30 && rounding->step <= 1e30) || rounding->least > 0 ||
        rounding->most < 0)
      fail("its outputs are rounded to a range that is not valid");
  }
  require_shape("the bias", layer.bias, {outputs});
  if (!layer.timestep.empty()) require_shape("the timestep", layer.timestep, {outputs});
  if (layer.residual && outputs != inputs && outputs != 2 * inputs) {
    fail("a residual layer cannot take {} inputs to {} outputs", inputs, outputs);
  }
  const Activation& activation = layer.activation;
  if (!std::isfinite(activation.threshold + activation.slope + activation.offset)) {
    fail("the activation has a constant that is not finite");
  }
}

}  // namespace

void require_shape(std::string_view what, const Array& array,
                   const std::vector<std::size_t>& shape) {
  if (array.shape != shape) {
    fail("{} has shape {}, expected {}", what, describe_shape(array.shape), describe_shape(shape));
  }
}

void require_count(std::string_view what, std::size_t count, std::size_t limit) {
  if (count < 1 || count > limit) fail("{} is {}, expected 1 to {}", what, count, limit);
}

void require_positive(std::string_view what, double value) {
  if (!std::isfinite(value) || value <= 0)
    fail("{} is {}, expected a positive number", what, value);
}

void validate_function(const Network& network, std::size_t inputs, std::size_t outputs,
                       bool fitting) {
  require_count("the number of layers", network.layers.size(), model_limits::layers);
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    with_context(fmt::format("layer {}", index), [&] {
      validate_layer(network.layers[index], inputs, fitting && index + 1 < network.layers.size());
    });
    inputs = network.layers[index].outputs();
  }
  if (inputs != outputs) fail("it has {} outputs, expected {}", inputs, outputs);
}

void validate_function(const Spline& spline, std::size_t inputs, std::size_t outputs) {
  if (inputs != 1) fail("a spline cannot take the types as inputs");
  if (spline.coefficients.shape.size() != 3) fail("the coefficients do not have three axes");
  require_count("the number of intervals", spline.intervals(), model_limits::values);
  require_count("the order", spline.order(), model_limits::spline_order);
  require_shape("the array of coefficients", spline.coefficients,
                {spline.intervals(), spline.order(), outputs});
  require_shape("the array of knots", spline.knots, {spline.intervals() + 1});
  const std::vector<double>& knots = spline.knots.values;
  if (std::adjacent_find(knots.begin(), knots.end(), std::greater_equal()) != knots.end()) {
    fail("the knots do not rise");
  }
}

void require_linear(const Layer& layer, std::size_t inputs, std::optional<std::size_t> outputs) {
  validate_layer(layer, inputs);
  require_shape("the bias", layer.bias, {outputs.value_or(layer.outputs())});
  if (layer.activation.kind != Activation::Kind::linear || layer.residual ||
      !layer.timestep.empty())
    fail("a layer that must be plainly linear is not");
}

}  // namespace dpsinter

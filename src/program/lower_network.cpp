#include "program/lower_network.h"

#include <fmt/format.h>

#include <bit>
#include <limits>

namespace dpsinter::program {
namespace {

bool given(Value value) { return value.builder != nullptr; }

Value times_if_given(Value x, Value factor) { return given(factor) ? x * factor : x; }

Value logistic(Value x) { return 0.5 * unary(Op::tanh, 0.5 * x) + 0.5; }

Curve swish(Value x) {
  const Value s = logistic(x);
  const Value value = x * s;
  return {value, s + value * (1.0 - s)};
}

Curve activated(const Activation& activation, Value x) {
  using enum Activation::Kind;
  switch (activation.kind) {
    case linear:
      break;
    case tanh: {
      const Value t = unary(Op::tanh, x);
      return {t, 1.0 - t * t};
    }
    case sigmoid: {
      const Value s = logistic(x);
      return {s, s * (1.0 - s)};
    }
    case softplus: {
      const Value tail = unary(Op::log, 1.0 + unary(Op::exp, smaller(x, -1.0 * x)));
      return {larger(x, 0.0) + tail, logistic(x)};
    }
    case relu:
      return {larger(x, 0.0), below(0.0, x)};
    case relu6:
      return {smaller(larger(x, 0.0), 6.0), below(0.0, x) * below(x, 6.0)};
    case gelu:
    case gelu_tf: {
      const Value square = x * x * (gelu_scale * gelu_cubic(activation.kind));
      const Value share = 0.5 * unary(Op::tanh, x * (square + gelu_scale)) + 0.5;
      const Value value = x * share;
      return {value, share + value * (1.0 - share) * (6.0 * square + 2 * gelu_scale)};
    }
    case silu:
      return swish(x);
    case silut: {
      const Curve low = swish(x);
      const Value t = unary(Op::tanh, activation.slope * (x - activation.threshold));
      const Value under = below(x, activation.threshold);
      const Value over = 1.0 - under;
      return {under * low.value + over * (t + activation.offset),
              under * low.slope + over * activation.slope * (1.0 - t * t)};
    }
  }
  return {x, {}};
}

Value with_skip(Value y, Value x) { return y + (y.width() == x.width() ? x : concat({x, x}, 1)); }

// By bisection, as a column of numbers.
Value interval_of(const Spline& spline, Value x) {
  const std::size_t padded = std::max<std::size_t>(std::bit_ceil(spline.intervals()), 2);
  std::vector<double> starts(spline.knots.values.begin(), spline.knots.values.end() - 1);
  starts.resize(padded, std::numeric_limits<float>::max());
  const Value table = x.builder->constant({static_cast<std::int64_t>(padded), 1}, starts);
  Value found;
  for (std::size_t step = padded / 2; step > 0; step /= 2) {
    const auto stride = static_cast<double>(step);
    const Value start =
        given(found) ? gather(table, as_indices(found + stride)) : x.builder->scalar(starts[step]);
    accumulate(found, stride * (1.0 - below(x, start)));
  }
  return found;
}

}  // namespace

LoweredNetwork::LoweredNetwork(Builder& builder, const Network& network, const std::string& name,
                               std::size_t first_narrow) {
  const auto vector = [&](const Array& array) {
    return array.empty() ? Value() : builder.constant(array);
  };
  for (const Layer& layer : network.layers) {
    Stage stage{{}, vector(layer.bias), vector(layer.timestep), layer.activation, layer.residual};
    for (const Array* matrix : {&layer.factor, &layer.weight}) {
      if (matrix->empty()) continue;
      const std::string label = fmt::format("{}.layer.{}.{}", name, stages_.size(),
                                            matrix == &layer.factor ? "factor" : "weight");
      stage.matrices.push_back(
          {builder.constant(*matrix), stages_.size() < first_narrow ? "" : label});
    }
    stages_.push_back(std::move(stage));
  }
}

LoweredNetwork::Pass LoweredNetwork::forward(Value input) const {
  Pass pass{input};
  for (const Stage& stage : stages_) {
    Value y = pass.output;
    for (const Matrix& matrix : stage.matrices)
      y = matmul(y, matrix.weights, Transpose::neither, matrix.name);
    const auto [value, slope] = activated(stage.activation, given(stage.bias) ? y + stage.bias : y);
    y = times_if_given(value, stage.timestep);
    pass.slopes.push_back(given(slope) ? times_if_given(slope, stage.timestep) : stage.timestep);
    pass.output = stage.residual ? with_skip(y, pass.output) : y;
  }
  return pass;
}

Value LoweredNetwork::tangent(const Pass& pass, Value change) const {
  for (std::size_t index = 0; index < stages_.size(); ++index) {
    Value next = change;
    for (const Matrix& matrix : stages_[index].matrices)
      next = matmul(next, matrix.weights, Transpose::neither, matrix.name);
    next = times_if_given(next, pass.slopes[index]);
    change = stages_[index].residual ? with_skip(next, change) : next;
  }
  return change;
}

Value LoweredNetwork::backward(const Pass& pass, Value by_output) const {
  for (std::size_t index = stages_.size(); index-- > 0;) {
    const Stage& stage = stages_[index];
    Value by_input = times_if_given(by_output, pass.slopes[index]);
    for (std::size_t m = stage.matrices.size(); m-- > 0;)
      by_input =
          matmul(by_input, stage.matrices[m].weights, Transpose::right, stage.matrices[m].name);
    const std::int64_t width = by_input.width();
    for (std::int64_t first = 0; stage.residual && first < by_output.width(); first += width)
      by_input = by_input + slice(by_output, 1, first, width);
    by_output = by_input;
  }
  return by_output;
}

Curve lower_spline(const Spline& spline, Value x) {
  Builder& builder = *x.builder;
  const std::vector<double>& knots = spline.knots.values;
  const Value inside = smaller(larger(x, knots.front()), knots.back());
  const Value interval = as_indices(interval_of(spline, inside));
  const auto rows = static_cast<std::int64_t>(spline.intervals());
  const auto look_up = [&](const std::vector<double>& table) {
    return gather(builder.constant({rows, std::ssize(table) / rows}, table), interval);
  };
  std::vector<double> middles, scales;
  for (std::size_t i = 0; i < spline.intervals(); ++i) {
    middles.push_back((knots[i] + knots[i + 1]) / 2);
    scales.push_back(2 / (knots[i + 1] - knots[i]));
  }
  const Value scale = look_up(scales);
  const Value t = (inside - look_up(middles)) * scale;
  const auto coefficient = [&](std::size_t power) {
    return look_up(take(spline.coefficients, {&power, 1}, 1).values);
  };
  Value value = coefficient(spline.order() - 1);
  Value slope = 0.0 * value;
  for (std::size_t power = spline.order() - 1; power-- > 0;) {
    slope = power + 2 == spline.order() ? value : slope * t + value;
    value = value * t + coefficient(power);
  }
  slope = slope * scale;
  return {value + slope * (x - inside), slope};
}

}  // namespace dpsinter::program

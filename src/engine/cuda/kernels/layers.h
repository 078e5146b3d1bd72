// Kernels for what lies between a net's matrix products, in the four passes of
// docs/developers/maths.md. Each is for every element of the layer's sum. The activation is
// computed again in each pass, which costs less than reading it.
#pragma once

#include "engine/cuda/kernels/warp.h"
#include "model/activation.h"

namespace dpsinter::cuda {

template <typename T>
struct Curved {
  T value, slope, curvature;
};

template <typename T>
DPSINTER_DEVICE Curved<T> activate_twice(const Activation& activation, T x) {
  using Kind = Activation::Kind;
  const Kind kind = activation.kind;
  if (kind == Kind::linear) return {x, 1, 0};
  if (kind == Kind::relu || kind == Kind::relu6) {
    if (x <= 0) return {0, 0, 0};
    return kind == Kind::relu6 && x >= 6 ? Curved<T>{6, 0, 0} : Curved<T>{x, 1, 0};
  }
  if (kind == Kind::gelu || kind == Kind::gelu_tf) {
    const auto scale = static_cast<T>(gelu_scale);
    const auto cubic = static_cast<T>(gelu_cubic(kind));
    const T t = std::tanh(scale * (x + cubic * x * x * x));
    const T inner = scale * (1 + 3 * cubic * x * x);
    const T rest = 1 - t * t;
    return {x * (1 + t) / 2, (1 + t + x * rest * inner) / 2,
            rest * (inner + x * (3 * scale * cubic * x - t * inner * inner))};
  }
  const auto threshold = static_cast<T>(activation.threshold);
  if (kind == Kind::tanh || (kind == Kind::silut && x >= threshold)) {
    const bool plain = kind == Kind::tanh;
    const T rate = plain ? 1 : static_cast<T>(activation.slope);
    const T t = std::tanh(plain ? x : rate * (x - threshold));
    const T slope = rate * (1 - t * t);
    return {plain ? t : t + static_cast<T>(activation.offset), slope, -2 * rate * t * slope};
  }
  const T small = std::exp(-std::abs(x));
  const T s = (x < 0 ? small : 1) / (1 + small);
  const T slope = s * (1 - s);
  if (kind == Kind::sigmoid) return {s, slope, slope * (1 - 2 * s)};
  if (kind == Kind::softplus) return {std::max<T>(x, 0) + std::log1p(small), s, slope};
  return {x * s, s + x * slope, slope * (2 + x * (1 - 2 * s))};
}

template <typename T>
struct Neurons {
  Matrix<T> sum;  // Without the bias.
  const T* bias;  // Either may be null.
  const T* timestep;
  Activation activation;

  DPSINTER_DEVICE Curved<T> active(Index row, Index column) const {
    return activate_twice(activation, sum(row, column) + (bias == nullptr ? 0 : bias[column]));
  }
  DPSINTER_DEVICE T step(Index column) const { return timestep == nullptr ? 1 : timestep[column]; }
};

// The output, or with `sum_tangent` its change.
template <typename T>
struct LayerForward {
  Neurons<T> neurons;
  Matrix<T> sum_tangent;
  Matrix<T> skip;  // The input of a residual layer.
  Matrix<T> out;
  T rounding = 0;  // As in Rounding, or zero for none.
  T least = 0, most = 0;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index row = index / out.columns;
    const Index column = index % out.columns;
    const Curved<T> active = neurons.active(row, column);
    T y = sum_tangent.data == nullptr ? active.value : active.slope * sum_tangent(row, column);
    y *= neurons.step(column);
    if (skip.data != nullptr) y += skip(row, column % skip.columns);
    if (rounding > 0) y = rounding * std::min(std::max(std::nearbyint(y / rounding), least), most);
    out(row, column) = y;
  }
};

// From the gradient by the output to that by the sum, and by a residual layer's input. With
// `sum_tangent` it is the last pass, and `first_by` is the second pass's `by`.
template <typename T>
struct LayerBack {
  Neurons<T> neurons;
  Matrix<T> by;
  Matrix<T> by_sum;
  Matrix<T> by_skip;
  Matrix<T> sum_tangent, first_by;
  Matrix<T> by_timestep;  // On request.

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index row = index / by.columns;
    const Index column = index % by.columns;
    const Curved<T> active = neurons.active(row, column);
    const T own = by(row, column);
    const T moved =
        sum_tangent.data == nullptr ? 0 : first_by(row, column) * sum_tangent(row, column);
    by_sum(row, column) = neurons.step(column) * (own * active.slope + moved * active.curvature);
    if (by_timestep.data != nullptr)
      by_timestep(row, column) = own * active.value + moved * active.slope;
    if (column >= by_skip.columns) return;
    const bool doubles = by.columns > by_skip.columns;
    by_skip(row, column) = own + (doubles ? by(row, column + by_skip.columns) : 0);
  }
};

}  // namespace dpsinter::cuda

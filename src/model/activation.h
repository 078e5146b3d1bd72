// The activation functions, in float64.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dpsinter {

struct Activation {
  // Both GELUs are the tanh approximation. TensorFlow's has its cubic term rounded to float32.
  enum class Kind { linear, tanh, sigmoid, softplus, relu, relu6, gelu, gelu_tf, silu, silut };

  Kind kind = Kind::linear;
  // For silut only: silu(x) below `threshold`, then tanh(slope * (x - threshold)) + offset.
  double threshold = 0;
  double slope = 0;
  double offset = 0;

  // Whether the derivative is continuous, so that a smooth table can follow it.
  bool smooth() const { return kind != Kind::relu && kind != Kind::relu6; }

  bool operator==(const Activation&) const = default;
};

inline constexpr double gelu_scale = 0.7978845608028654;  // sqrt(2 / pi)
constexpr double gelu_cubic(Activation::Kind kind) {
  return kind == Activation::Kind::gelu_tf ? double{0.044715F} : 0.044715;
}

std::string_view name_of(Activation::Kind kind);
std::optional<Activation::Kind> activation_named(std::string_view name);
// By its name in DeePMD-kit's input, such as "none" or "silut:10.0".
std::optional<Activation> deepmd_activation(std::string name);

// A function's value and its derivative.
struct Dual {
  double value;
  double slope;
};

Dual activate(const Activation& activation, double x);

}  // namespace dpsinter

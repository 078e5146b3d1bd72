#include "model/activation.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/text.h"

namespace dpsinter {
namespace {

// In the order of Activation::Kind.
constexpr std::array<std::string_view, 10> activation_names = {
    "linear", "tanh", "sigmoid", "softplus", "relu", "relu6", "gelu", "gelu_tf", "silu", "silut"};

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Dual silu(double x) {
  const double s = sigmoid(x);
  return {x * s, s + x * s * (1 - s)};
}

}  // namespace

std::string_view name_of(Activation::Kind kind) {
  return activation_names.at(static_cast<std::size_t>(kind));
}

std::optional<Activation::Kind> activation_named(std::string_view name) {
  const auto* found = std::find(activation_names.begin(), activation_names.end(), name);
  if (found == activation_names.end()) return std::nullopt;
  return static_cast<Activation::Kind>(found - activation_names.begin());
}

std::optional<Activation> deepmd_activation(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.starts_with("silut") || name.starts_with("custom_silu")) {
    const std::size_t colon = name.rfind(':');
    const auto threshold = colon == std::string::npos ? 3.0 : to_double(name.substr(colon + 1));
    if (!threshold || !std::isfinite(*threshold)) return std::nullopt;
    const Dual joint = silu(*threshold);
    return Activation{Activation::Kind::silut, *threshold, joint.slope, joint.value};
  }
  // Only TensorFlow rounds the constant of `gelu_tf`.
  if (name == "gelu_tf") name = "gelu";
  const auto kind = activation_named(name == "none" ? "linear" : name);
  if (!kind) return std::nullopt;
  return Activation{*kind};
}

Dual activate(const Activation& activation, double x) {
  using enum Activation::Kind;
  switch (activation.kind) {
    case linear:
      break;
    case tanh: {
      const double t = std::tanh(x);
      return {t, 1 - t * t};
    }
    case sigmoid: {
      const double s = dpsinter::sigmoid(x);
      return {s, s * (1 - s)};
    }
    case softplus:
      return {std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))), dpsinter::sigmoid(x)};
    case relu:
      return {std::max(x, 0.0), x > 0 ? 1.0 : 0.0};
    case relu6:
      return {std::clamp(x, 0.0, 6.0), x > 0 && x < 6 ? 1.0 : 0.0};
    case gelu:
    case gelu_tf: {
      const double cubic = gelu_cubic(activation.kind);
      const double t = std::tanh(gelu_scale * (x + cubic * x * x * x));
      const double inner_slope = gelu_scale * (1 + 3 * cubic * x * x);
      return {x * (1 + t) / 2, (1 + t) / 2 + x * (1 - t * t) * inner_slope / 2};
    }
    case silu:
      return dpsinter::silu(x);
    case silut: {
      if (x < activation.threshold) return dpsinter::silu(x);
      const double t = std::tanh(activation.slope * (x - activation.threshold));
      return {t + activation.offset, activation.slope * (1 - t * t)};
    }
  }
  return {x, 1};
}

}  // namespace dpsinter

// Feed-forward networks, and their plain float64 evaluation.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "core/array.h"
#include "model/activation.h"

namespace dpsinter {

// To the nearest multiple of `step`, from `least` to `most` times it. Derivatives ignore it.
struct Rounding {
  double step = 1;
  int least = 0;
  int most = 0;

  bool operator==(const Rounding&) const = default;
};

// y = activation(x · factor · weight + bias) * timestep, plus x if `residual`, and then rounded. A
// residual layer is as wide as its input, or twice as wide, and then x is added to both halves.
struct Layer {
  Array weight;    // [inputs, outputs], or after a factor [rank, outputs]
  Array bias;      // [outputs]
  Array timestep;  // [outputs], or empty for none. DeePMD-kit's `idt`.
  Activation activation;
  bool residual = false;
  // Only the hidden layers of fitting nets have these.
  Array factor;  // [inputs, rank], or empty for none.
  std::optional<Rounding> rounding;

  // The matrix that the inputs meet.
  Array& entry() { return factor.empty() ? weight : factor; }
  const Array& entry() const { return factor.empty() ? weight : factor; }
  std::size_t inputs() const { return entry().shape[0]; }
  std::size_t outputs() const { return weight.shape[1]; }

  bool operator==(const Layer&) const = default;
};

// Leaves it with one matrix, of at least float32.
void multiply_out(Layer& layer);

struct Network {
  std::vector<Layer> layers;

  std::size_t inputs() const { return layers.front().inputs(); }
  std::size_t outputs() const { return layers.back().outputs(); }

  bool operator==(const Network&) const = default;
};

// A vector-valued function of one variable at several points. Both arrays are [point][channel].
struct Samples {
  Samples(std::size_t points, std::size_t channel_count)
      : channels(channel_count), value(points * channel_count), slope(points * channel_count) {}

  std::size_t channels;
  std::vector<double> value;
  std::vector<double> slope;
};

// As a function of its first input, with the others fixed at `rest`.
Samples sample(const Network& network, std::span<const double> points,
               std::span<const double> rest = {});

// Takes away the inputs from `first` on that always have these values, which become part of the
// bias. Returns false, and changes nothing, if the layer's skip needs them.
bool fold_inputs(Layer& layer, std::size_t first, std::span<const double> values);

std::vector<double> outputs_of(const Network& network, std::span<const double> input);

// Returns the weighted sum of the outputs, and sets `gradient` to its derivative by each input.
double evaluate(const Network& network, std::span<const double> input,
                std::span<const double> weights, std::vector<double>& gradient);

}  // namespace dpsinter

// One layer of a network, ready for the kernels.
#pragma once

#include "engine/cpu/storage.h"
#include "model/network.h"

namespace dpsinter::cpu {

// All that follows the matrix.
template <typename T>
struct LayerTail {
  LayerTail(const Kernels<T>& bound, const Layer& layer, std::size_t input_count)
      : kernels(&bound),
        inputs(input_count),
        outputs(layer.outputs()),
        bias(padded_row<T>(outputs, [&](std::size_t i) { return layer.bias[i]; })),
        step(padded_row<T>(
            outputs,
            [&](std::size_t i) { return layer.timestep.empty() ? 1 : layer.timestep[i]; })),
        activation(layer.activation),
        residual(layer.residual) {}

  void activate(Rows<T> y, Rows<T> slope, std::size_t rows) const {
    kernels->activate(activation, bias.data(), step.data(), y, slope, rows, outputs);
  }

  // `x` must be zero from `inputs` to the end of that vector.
  void add_residual(Rows<T> x, Rows<T> y, std::size_t rows) const {
    if (!residual) return;
    for (std::size_t first = 0; first < outputs; first += inputs) {
      kernels->add_rows(y.from_column(first), x, rows, inputs);
    }
  }

  const Kernels<T>* kernels;
  std::size_t inputs;
  std::size_t outputs;
  Buffer<T> bias;
  Buffer<T> step;
  Activation activation;
  bool residual;
};

template <typename T>
struct PackedLayer : LayerTail<T> {
  // `weight(input, output)` stands in for the layer's own matrix, and has `input_count` rows.
  template <typename Weight>
  PackedLayer(const Kernels<T>& bound, const Layer& layer, std::size_t input_count, Weight weight)
      : LayerTail<T>(bound, layer, input_count),
        matrix(bound, input_count, layer.outputs(), weight) {}

  PackedMatrix<T> matrix;
};

}  // namespace dpsinter::cpu

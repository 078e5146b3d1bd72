// The readout turns a fitting net's output into an atom's value. The fast engines, the trainer, the
// exported programs and the file writers all take this arithmetic from here. The reference engine
// has its own, so that it can check them.
#pragma once

#include <cstddef>
#include <optional>

namespace dpsinter {

// The CUDA kernels include this file, so it does not include the model.
struct Head;
struct Model;

// A readout holds the constants of one output of a head, for one type.
struct Readout {
  // The scale is also the derivative of value() by `net`. It is zero for an excluded type.
  double scale;
  double inner_bias;
  double bias;

  // `net` is the net's output for the atom. `vacuum` is its output for a descriptor of zeros, or
  // zero for a type that does not subtract that.
  constexpr double value(double net, double vacuum) const {
    return scale * (net - vacuum + inner_bias) + bias;
  }
};

Readout readout_of(const Head& head, std::size_t type, std::size_t output = 0);

// Returns what the bias of the net's last layer adds to `net - vacuum`. That is zero for a type
// that subtracts the vacuum term, because both terms have the bias.
double last_layer_bias(const Head& head, std::size_t type, std::size_t output = 0);

// Returns all the constants in an atom's value together: the head's biases and the last layer's.
double total_bias(const Head& head, std::size_t type, std::size_t output = 0);

// Returns the `vacuum` of Readout::value() if it is the same for every atom of the type. Returns
// nothing if it depends on fparam or aparam, and then the caller runs the net a second time.
std::optional<double> constant_vacuum(const Model& model, const Head& head, std::size_t type,
                                      std::size_t output = 0);

}  // namespace dpsinter

// The value readout turns a fitting net's outputs into an atom's dipole, polarisability, density of
// states or property. The CPU engine and the trainer take this arithmetic from here. The reference
// engine has its own, so that it can check them. docs/developers/maths.md has the formulas.
#pragma once

#include <span>

#include "model/head.h"

namespace dpsinter {

// It is a view of one atom.
struct ValueReadout {
  const Head& head;
  std::size_t type;
  std::span<const double> outputs;
  // This is the vector part of T as [3][channel], with the channels of all blocks in turn. It is
  // empty unless the head takes vectors.
  std::span<const double> vectors;

  void forward(std::span<double> values) const;
  // Sets the gradients of Σ weights · values.
  void backward(std::span<const double> weights, std::span<double> grad_outputs,
                std::span<double> grad_vectors) const;
};

}  // namespace dpsinter

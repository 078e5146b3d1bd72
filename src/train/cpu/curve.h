// A pair of types' function of one variable at a few points, and the way back from there to the
// weights. It is always float64.
#pragma once

#include "model/pair_function.h"
#include "train/cpu/net.h"

namespace dpsinter::train {

// A block's nets of one input, with their current weights.
struct LoadedEmbeddings {
  void load(const Kernels<double>& kernels, const Block& block, const Layout& layout,
            double* weights);

  std::vector<LoadedNet<double>> nets;  // A spline's has no layers.
  LoadedNet<double> gate;
  std::size_t types_at = 0;
};

// The parts of a PairFunction, with no offset taken from the first and with a z of either sign.
struct Curve {
  PairFunction function;
  std::size_t centre;
  std::size_t neighbor;
  // If set, the curve is constant: G at this x, as for an empty or excluded slot.
  std::optional<double> inert_x;

  std::size_t parts() const { return function.parts.size(); }
  std::size_t channels() const { return parts() * function.block->channels; }
  // Whether polynomials can follow it.
  bool smooth() const;
};

class CurvePass {
 public:
  explicit CurvePass(const Kernels<double>& kernels) : net_(kernels) {}

  // Refers to the first two.
  Samples sample(const Curve& curve, const LoadedEmbeddings& loaded, std::span<const double> z);
  // From the loss's gradient by the last samples, into that by the descriptors' weights.
  void add_gradient(const Samples& by, double* gradient);

 private:
  Samples sample_fixed(std::span<const double> z) const;
  void add_type_gradient(std::size_t first_column, double* gradient);
  void add_gate_gradient(const std::vector<double>& by_gate, double* gradient);

  const Curve* curve_ = nullptr;
  const LoadedEmbeddings* loaded_ = nullptr;
  std::vector<PairFunction::Point> points_;
  std::vector<double> gate_;  // Zeros for none.
  NetPass<double> net_;
};

}  // namespace dpsinter::train

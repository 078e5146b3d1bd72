// Weighted sums of one curve over many points, through the four passes. Every descriptor's
// embeddings enter through these.
#pragma once

#include "train/cpu/interpolant.h"

namespace dpsinter::train {

// Row k · rows + term.row of the output gets term.weight[k] times the curve at term.z, for each
// component k. The first component takes the curve's first part, and the others its last.
template <typename T>
class CurveSum {
 public:
  using Term = cpu::CurveTerm<T>;

  CurveSum(const Kernels<T>& kernels, const Kernels<double>& wide)
      : multiplier_(kernels), interpolant_(wide) {}

  void begin(Curve curve, std::size_t components);
  std::vector<Term> terms;

  // These add to the output, and do nothing without terms.
  void forward(const LoadedEmbeddings& loaded, std::size_t rows, Signal<T>& out);
  void backward(const Signal<T>& out);
  void tangent(Signal<T>& out);
  void add_gradient(const Signal<T>& out, double* gradient);

 private:
  // The output's rows that take one part.
  struct Band {
    std::size_t first;
    std::size_t count;
  };

  Band band_of(std::size_t part) const;
  std::size_t part_of(std::size_t component) const { return std::min(component, parts_ - 1); }
  void fit(const LoadedEmbeddings& loaded);
  void spread(const Matrix<T>& moments, Matrix<T>& out);
  cpu::CurveMoments<T> moments_in(const Matrix<T>& moments);
  // Calls `visit` for each component of each term that is in no interval, with its row of the
  // output.
  template <typename Visit>
  void for_each_alone(Visit visit);

  Multiplier<T> multiplier_;
  Interpolant interpolant_;
  Curve curve_{};
  std::size_t components_ = 0;
  std::size_t parts_ = 0;
  std::size_t channels_ = 0;
  std::size_t rows_ = 0;
  std::vector<Interpolant::Point> points_;
  std::array<Matrix<T>, 2> coefficients_, by_coefficients_;  // By part.
  Matrix<T> moments_, by_moments_, moments_tangent_;
};

}  // namespace dpsinter::train

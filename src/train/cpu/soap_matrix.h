// SOAP for one array: Adam in the principal axes of its gradient's rows and columns.
// docs/developers/maths.md has the formulas.
#pragma once

#include <map>

#include "core/array.h"
#include "train/cpu/matrix.h"

namespace dpsinter::train {

class SoapMatrix {
 public:
  // A side with more than `most_axes` entries moves only along that many principal axes.
  SoapMatrix(std::size_t rows, std::size_t columns, std::size_t most_axes,
             const Kernels<float>& kernels);

  // Replaces the gradient by the change of the weights in step number `count`, from 1. The values
  // are [row][column], and must have a vector's worth to spare after them.
  void turn_into_change(float* values, const cpu::Adam<float>& adam, std::size_t count);

  // The names of the arrays in `state` start with the prefix. If one of them is absent or has
  // another shape, restore() changes nothing and returns false.
  void save(std::map<std::string, Array>& state, const std::string& prefix) const;
  bool restore(const std::map<std::string, Array>& state, const std::string& prefix);

 private:
  // Both matrices are [entry][axis].
  struct Side {
    Side(std::size_t entries, std::size_t most_axes);
    // Takes one step of subspace iteration, and returns the overlaps as [new axis][old axis].
    Matrix<float> renew(Multiplier<float>& multiplier);

    Matrix<float> axes;
    Matrix<float> sketch;  // This is the gradient's covariance times the axes.
  };

  void rotate(Rows<float> from, Matrix<float>& to);
  void rotate_back(const Matrix<float>& from, Rows<float> to);
  void add_to_sketches(Rows<float> gradient);
  void carry_over(Matrix<float>& moment, const Matrix<float>& left, const Matrix<float>& right);
  void renew_axes();
  std::array<std::pair<const char*, const Matrix<float>*>, 6> stored() const;

  std::size_t rows_;
  std::size_t columns_;
  Multiplier<float> multiplier_;
  Side left_, right_;
  Matrix<float> first_, second_;  // These are Adam's moments, as [left axis][right axis].
  Matrix<float> half_;            // This is rotated on the left alone.
  Matrix<float> rotated_, change_;
};

}  // namespace dpsinter::train

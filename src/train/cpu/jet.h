// Numbers and matrices that carry their change along one direction. Code written once with these
// serves the first two passes with kMoving false, and the last two with it true.
#pragma once

#include <cmath>

#include "train/cpu/matrix.h"

namespace dpsinter::train {

template <typename T, bool kMoving>
struct Jet {
  T value = 0;
  T tangent = 0;

  // Without kMoving the compiler drops the second argument.
  static Jet of(T value, T tangent) { return {value, kMoving ? tangent : 0}; }

  friend Jet operator+(Jet a, Jet b) { return of(a.value + b.value, a.tangent + b.tangent); }
  friend Jet operator-(Jet a, Jet b) { return of(a.value - b.value, a.tangent - b.tangent); }
  friend Jet operator*(Jet a, Jet b) {
    return of(a.value * b.value, a.value * b.tangent + a.tangent * b.value);
  }
  friend Jet operator+(Jet a, T b) { return {a.value + b, a.tangent}; }
  friend Jet operator*(Jet a, T b) { return of(a.value * b, a.tangent * b); }
  Jet& operator+=(Jet other) { return *this = *this + other; }

  Jet inverse() const { return of(1 / value, -tangent / (value * value)); }
  Jet inverse_root() const {
    const T root = 1 / std::sqrt(value);
    return of(root, -tangent * root / (2 * value));
  }
  // Kept far above the subnormal numbers, which are slow.
  Jet exp() const {
    const T power = std::exp(std::max<T>(value, sizeof(T) == 4 ? -40 : -300));
    return of(power, power * tangent);
  }
};

template <typename T, bool kMoving>
struct JetRow {
  using Number = Jet<T, kMoving>;

  Number operator[](std::size_t i) const { return {value[i], kMoving ? tangent[i] : 0}; }
  void set(std::size_t i, Number number) const {
    value[i] = number.value;
    if (kMoving) tangent[i] = number.tangent;
  }

  T* value;
  T* tangent;
};

// The padding of its rows stays zero.
template <typename T, bool kMoving>
struct JetMatrix {
  void clear(std::size_t rows, std::size_t columns) {
    value.clear(rows, columns);
    if (kMoving) tangent.clear(rows, columns);
  }
  JetRow<T, kMoving> operator[](std::size_t row) const {
    return {value[row], kMoving ? tangent[row] : nullptr};
  }

  Matrix<T> value;
  Matrix<T> tangent;
};

}  // namespace dpsinter::train

// A block's T as a sum of terms, one for each neighbour, or in se_e3 for each two:
//
//   T_k += F_k(z) · W_k        F is a curve of the two types, and W = (1, r̂) or a multiplicity.
//
// This is the way between a centre's edges and its terms. docs/developers/maths.md has the symbols.
#pragma once

#include "engine/cuda/kernels/search.h"

namespace dpsinter::cuda {

// A scalar part, for T₀, and a vector part.
template <typename T>
struct Four {
  T scalar;
  Vector<T> vector;

  constexpr T operator[](int k) const { return k == 0 ? scalar : vector[k - 1]; }
  constexpr Four operator+(Four b) const { return {scalar + b.scalar, vector + b.vector}; }
  constexpr Four operator*(T k) const { return {scalar * k, vector * k}; }
  constexpr Four scaled(T of_scalar, T of_vector) const {
    return {scalar * of_scalar, vector * of_vector};
  }
  constexpr T dot(Four b) const { return scalar * b.scalar + vector.dot(b.vector); }
};

template <typename T>
struct Curve {
  // A slot that no position changes adds G(x) times these.
  struct Inert {
    T x, scalar, vector;
  };

  bool moves;     // Whether the neighbours' positions matter.
  bool occupies;  // Whether they take slots, as excluded ones can.
  // The table's coefficients are `order` rows for each interval, and if it is mirrored those of
  // negative z follow.
  Index intervals;
  Index first_knot;
  Index first_row;
  // As in PairFunction.
  T mean, inverse_deviation;
  Sloped<T> scalar_part, vector_part;
  Inert excluded, empty;
  Index slots;  // Whose empty ones go through this curve.
};

template <typename T>
struct Term {
  enum class Kind { none, moving, excluded, empty };

  Kind kind = Kind::none;
  Index curve = 0;
  T z = 0;
  Four<T> weight{};
};

// The change of a term's z and W, or the energy's gradient by them.
template <typename T>
struct TermChange {
  T z;
  Four<T> weight;
};

template <typename T>
struct Switch {
  enum class Damping { none, quintic, cubic };

  T rcut, rcut_smth, inverse_width, protection;
  Damping damping;  // None unless the tables are by depth.
  T damping_length;

  DPSINTER_DEVICE Sloped<T> fade(T r) const {
    if (r >= rcut) return {0, 0};
    if (r <= rcut_smth) return {1, 0};
    const T u = std::max<T>(1 - (r - rcut_smth) * inverse_width, 0);
    return {u * u * u * (10 - 15 * u + 6 * u * u), -30 * u * u * (1 - u) * (1 - u) * inverse_width};
  }
  DPSINTER_DEVICE Sloped<T> s(T r) const {
    const Sloped<T> top = fade(r);
    const T inverse = 1 / (r + protection);
    return {top.value * inverse, (top.slope - top.value * inverse) * inverse};
  }
  DPSINTER_DEVICE Sloped<T> w(T r) const {
    if (damping == Damping::quintic) return fade(r);
    const Sloped<T> own = s(r);
    const T u = std::max<T>(1 - damping_length * own.value, 0);
    return {1 - u * u * u, 3 * u * u * damping_length * own.slope};
  }
  DPSINTER_DEVICE Sloped<T> z(T r) const {
    if (damping == Damping::none) return s(r);
    return r < rcut ? Sloped<T>{rcut - r, -1} : Sloped<T>{0, 0};
  }
};

template <typename T>
struct Terms {
  Slots slots;
  Matrix<Vector<T>> vectors;  // By edge: the energy's gradient, or later the offset's change.
  Switch<T> radial;
  // By the neighbour's type, with one more for a pool's empty slots. In se_e3 [type][type].
  const Curve<T>* curves;
  const T* inverse_vector_std;  // [type]: only for se_e3, and zero for an excluded type.
  Index ntypes;
  // Whether empty and excluded slots are terms, as they must be to train. If not, they are
  // constants.
  bool inert_terms;

  // A neighbour's vector is its offset times `stretch`.
  struct Pair {
    Index edge;
    Index type;
    Vector<T> offset;
    T inverse_r;
    Sloped<T> z, stretch;

    DPSINTER_DEVICE Vector<T> vector() const { return offset * stretch.value; }
    // The vector's derivative by the offset, which is symmetric, times `v`.
    DPSINTER_DEVICE Vector<T> times(Vector<T> v) const {
      return v * stretch.value + offset * (stretch.slope * inverse_r * v.dot(offset));
    }
  };

  constexpr bool three_body() const { return inverse_vector_std != nullptr; }

  DPSINTER_DEVICE Pair pair(Index row, Index slot) const {
    const Edge edge = slots.edge(row, slot);
    const T r = std::sqrt(static_cast<T>(edge.offset.dot(edge.offset)));
    const T inverse = 1 / (r + radial.protection);
    const Sloped<T> z = radial.z(r);
    Sloped<T> stretch{inverse, -inverse * inverse};
    if (three_body()) {
      const T scale = inverse * inverse_vector_std[edge.type];
      stretch = {z.value * scale, (z.slope - z.value * inverse) * scale};
    }
    return {slots.index(row, slot),
            static_cast<Index>(edge.type),
            edge.offset.as<T>(),
            1 / r,
            z,
            stretch};
  }

  DPSINTER_DEVICE Index count(Index row) const {
    const Index n = slots.counts[row];
    if (three_body()) return static_cast<Index>(Counter{n} * (n + 1) / 2);
    return n + (inert_terms ? ntypes + 1 : 0);
  }

  // Term i is of slots i mod n and the one i / n further on, so the lanes of a warp share none.
  DPSINTER_DEVICE Pair first_of(Index row, Index i) const {
    return pair(row, three_body() ? i % slots.counts[row] : i);
  }
  DPSINTER_DEVICE Pair second_of(Index row, Index i) const {
    const Index n = slots.counts[row];
    return pair(row, (i + i / n) % n);
  }

  DPSINTER_DEVICE Term<T> empty_slots(Index row, Index curve) const {
    Index left = curves[curve].slots;
    for (Index slot = 0; slot < slots.counts[row] && left > 0; ++slot) {
      const Index type = slots.edge(row, slot).type;
      if ((curve == ntypes || type == curve) && curves[type].occupies) --left;
    }
    if (left == 0) return {};
    return {Term<T>::Kind::empty, curve, 0, {static_cast<T>(left), {}}};
  }

  DPSINTER_DEVICE Term<T> at(Index row, Index i) const {
    using Kind = typename Term<T>::Kind;
    if (!three_body() && i >= slots.counts[row]) return empty_slots(row, i - slots.counts[row]);
    const Pair j = first_of(row, i);
    if (!three_body()) {
      if (curves[j.type].moves) return {Kind::moving, j.type, j.z.value, {1, j.vector()}};
      if (curves[j.type].occupies) return {Kind::excluded, j.type, 0, {1, {1, 1, 1}}};
      return {};
    }
    const Pair k = second_of(row, i);
    const Index curve = std::min(j.type, k.type) * ntypes + std::max(j.type, k.type);
    if (!curves[curve].moves || inverse_vector_std[j.type] == 0 || inverse_vector_std[k.type] == 0)
      return {};
    const T orders = j.type == k.type && j.edge != k.edge ? 2 : 1;
    return {Kind::moving, curve, j.vector().dot(k.vector()), {orders, {}}};
  }

  // These two are for a moving term.
  DPSINTER_DEVICE void add_gradient(Index row, Index i, TermChange<T> by) const {
    const Pair j = first_of(row, i);
    if (!three_body()) {
      return add_atomically(vectors(row, j.edge), j.times(by.weight.vector) +
                                                      j.offset * (by.z * j.z.slope * j.inverse_r));
    }
    const Pair k = second_of(row, i);
    add_atomically(vectors(row, j.edge), j.times(k.vector()) * by.z);
    add_atomically(vectors(row, k.edge), k.times(j.vector()) * by.z);
  }

  DPSINTER_DEVICE TermChange<T> change(Index row, Index i) const {
    const Pair j = first_of(row, i);
    const Vector<T> moved = vectors(row, j.edge);
    if (!three_body()) return {j.z.slope * j.inverse_r * moved.dot(j.offset), {0, j.times(moved)}};
    const Pair k = second_of(row, i);
    return {j.times(moved).dot(k.vector()) + k.times(vectors(row, k.edge)).dot(j.vector()), {}};
  }
};

// A centre's T, or its moments: component k of a row is row k · centres + row of the matrix.
template <typename T>
struct Components {
  Matrix<T> matrix;
  Index centres;

  constexpr Index count() const { return matrix.rows == centres ? 1 : 4; }
  constexpr T& operator()(Index k, Index row, Index column) const {
    return matrix(k * centres + row, column);
  }
  constexpr Four<T> at(Index row, Index column) const {
    const auto& self = *this;
    if (count() == 1) return {self(0, row, column), {}};
    return {self(0, row, column),
            {self(1, row, column), self(2, row, column), self(3, row, column)}};
  }
  DPSINTER_DEVICE void add(Index row, Index column, Four<T> term) const {
    const auto& self = *this;
    atomicAdd(&self(0, row, column), term.scalar);
    if (count() == 1) return;
    atomicAdd(&self(1, row, column), term.vector.x);
    atomicAdd(&self(2, row, column), term.vector.y);
    atomicAdd(&self(3, row, column), term.vector.z);
  }
};

}  // namespace dpsinter::cuda

// Kernels for lone terms: those that no table holds, and so all of an embedding that trains. Each
// is a row of its embedding net, and adds T_k += G(x) · A_k, where A is W times the curve's parts.
#pragma once

#include "engine/cuda/kernels/moments.h"

namespace dpsinter::cuda {

template <typename T>
struct LoneTerm {
  Index row;
  Index index;                               // Among the row's terms, or none if it does not move.
  Sloped<T> x, w, scalar_part, vector_part;  // With their derivatives by z.
  Four<T> weight;

  DPSINTER_DEVICE Four<T> share() const {
    return weight.scaled(scalar_part.value, vector_part.value);
  }
  DPSINTER_DEVICE Four<T> share_slope() const {
    return weight.scaled(scalar_part.slope, vector_part.slope);
  }
  // The change of z and of A.
  DPSINTER_DEVICE TermChange<T> change(const Terms<T>& terms) const {
    if (index == no_index) return {};
    const TermChange<T> own = terms.change(row, index);
    return {own.z, share_slope() * own.z + own.weight.scaled(scalar_part.value, vector_part.value)};
  }
};

// For each row: writes its lone terms, sorted by curve.
template <typename T>
struct ListLone {
  using Shared = Unshared;
  Tables<T> tables;
  Index* next;  // [curve]: at first where its terms start.
  LoneTerm<T>* lone;
  T inert_weight;

  DPSINTER_DEVICE LoneTerm<T> describe(Index row, Index i, const Term<T>& term) const {
    const Curve<T>& curve = tables.terms.curves[term.curve];
    if (term.kind != Term<T>::Kind::moving) {
      const auto inert = term.kind == Term<T>::Kind::empty ? curve.empty : curve.excluded;
      return {row,
              no_index,
              {inert.x, 0},
              {inert_weight, 0},
              {inert.scalar, 0},
              {inert.vector, 0},
              term.weight};
    }
    const Switch<T>& radial = tables.terms.radial;
    Sloped<T> s{term.z, 1};
    Sloped<T> w{1, 0};
    if (radial.damping != Switch<T>::Damping::none) {
      s = radial.s(radial.rcut - term.z);
      w = radial.w(radial.rcut - term.z);
      s.slope = -s.slope;
      w.slope = -w.slope;
    }
    const auto part = [&](Sloped<T> line) {
      return Sloped<T>{line.value + line.slope * s.value, line.slope * s.slope};
    };
    return {row,
            i,
            {(s.value - curve.mean) * curve.inverse_deviation, s.slope * curve.inverse_deviation},
            w,
            part(curve.scalar_part),
            part(curve.vector_part),
            term.weight};
  }

  DPSINTER_DEVICE void operator()(Index row, Warp<Shared> warp) const {
    const Index count = tables.terms.count(row);
    for (Index i = warp.lane; i < count; i += warp_size) {
      const Term<T> term = tables.terms.at(row, i);
      if (tables.is_lone(term, tables.locate(term)))
        lone[atomicAdd(&next[term.curve], Index{1})] = describe(row, i, term);
    }
  }
};

// A quantity for each lone term and channel, and its derivative by z. Or the gradients by those.
template <typename T>
struct Sampled {
  Matrix<T> value, slope;
};

// For each term: the first input of the net.
template <typename T>
struct SetVariable {
  const LoneTerm<T>* lone;
  Sampled<T> input;

  DPSINTER_DEVICE void operator()(Index i) const {
    input.value(i, 0) = lone[i].x.value;
    input.slope(i, 0) = lone[i].x.slope;
  }
};

// For each term and channel, of an embedding that is a Spline.
template <typename T>
struct SampleSpline {
  const LoneTerm<T>* lone;
  const double* knots;
  const T* coefficients;
  Index intervals, order;
  Sampled<T> out;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index i = index / out.value.columns;
    const Index m = index % out.value.columns;
    const double x = lone[i].x.value;
    const double inside = std::min(std::max(x, knots[0]), knots[intervals]);
    Index low = 0;
    for (Index step = Index{1} << 30; step > 0; step /= 2)
      low += low + step < intervals && knots[low + step] <= inside ? step : 0;
    const double scale = 2 / (knots[low + 1] - knots[low]);
    const double t = (inside - knots[low]) * scale - 1;
    double value = 0;
    double slope = 0;
    for (Index p = order; p-- > 0;) {
      slope = slope * t + value;
      value = value * t + coefficients[(low * order + p) * out.value.columns + m];
    }
    out.value(i, m) = static_cast<T>(value + slope * scale * (x - inside));
    out.slope(i, m) = static_cast<T>(slope * scale) * lone[i].x.slope;
  }
};

// For each term and channel: G · (1 + w · gate).
template <typename T>
struct Gate {
  const LoneTerm<T>* lone;
  const T* gate;
  Sampled<T> plain, out;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index i = index / out.value.columns;
    const Index m = index % out.value.columns;
    const T gain = 1 + lone[i].w.value * gate[m];
    out.value(i, m) = plain.value(i, m) * gain;
    out.slope(i, m) = plain.slope(i, m) * gain + plain.value(i, m) * lone[i].w.slope * gate[m];
  }
};

// For each term and channel: takes `by` back through the gate, in place.
template <typename T>
struct GateBack {
  const LoneTerm<T>* lone;
  const T* gate;
  Sampled<T> plain, by;
  Matrix<T> by_gate;

  DPSINTER_DEVICE void operator()(Index index) const {
    const Index i = index / by_gate.columns;
    const Index m = index % by_gate.columns;
    const Sloped<T> w = lone[i].w;
    const Sloped<T> own{by.value(i, m), by.slope(i, m)};
    const T gain = 1 + w.value * gate[m];
    by_gate(i, m) = (own.value * w.value + own.slope * w.slope) * plain.value(i, m) +
                    own.slope * w.value * plain.slope(i, m);
    by.value(i, m) = own.value * gain + own.slope * w.slope * gate[m];
    by.slope(i, m) = own.slope * gain;
  }
};

// For each term: adds to T, or with `tangent` to its change.
template <typename T>
struct SumLone {
  using Shared = Unshared;
  Terms<T> terms;
  const LoneTerm<T>* lone;
  Sampled<T> embedded;
  Components<T> sums;
  bool tangent;

  DPSINTER_DEVICE void operator()(Index i, Warp<Shared> warp) const {
    const LoneTerm<T> term = lone[i];
    const TermChange<T> change = tangent ? term.change(terms) : TermChange<T>{0, term.share()};
    for (Index m = warp.lane; m < embedded.value.columns; m += warp_size) {
      sums.add(
          term.row, m,
          change.weight * embedded.value(i, m) + term.share() * (change.z * embedded.slope(i, m)));
    }
  }
};

// For each term: from the energy's gradient by T to that by the edges.
template <typename T>
struct SpreadLone {
  using Shared = Unshared;
  Terms<T> terms;
  const LoneTerm<T>* lone;
  Sampled<T> embedded;
  Components<T> by;

  DPSINTER_DEVICE void operator()(Index i, Warp<Shared> warp) const {
    const LoneTerm<T> term = lone[i];
    if (term.index == no_index) return;
    T by_z = 0;
    Vector<T> by_vector{};
    for (Index m = warp.lane; m < embedded.value.columns; m += warp_size) {
      const Four<T> own = by.at(term.row, m);
      by_z +=
          own.dot(term.share_slope() * embedded.value(i, m) + term.share() * embedded.slope(i, m));
      by_vector = by_vector + own.vector * (term.vector_part.value * embedded.value(i, m));
    }
    by_z = warp_sum(by_z, warp.lane);
    if (by.count() > 1) {
      by_vector = {warp_sum(by_vector.x, warp.lane), warp_sum(by_vector.y, warp.lane),
                   warp_sum(by_vector.z, warp.lane)};
    }
    if (warp.lane == 0) terms.add_gradient(term.row, term.index, {by_z, {0, by_vector}});
  }
};

// For each term: the loss's gradient by G and by its slope.
template <typename T>
struct SeedLone {
  using Shared = Unshared;
  Terms<T> terms;
  const LoneTerm<T>* lone;
  Components<T> by, by_tangent;
  Sampled<T> out;

  DPSINTER_DEVICE void operator()(Index i, Warp<Shared> warp) const {
    const LoneTerm<T> term = lone[i];
    const TermChange<T> change = term.change(terms);
    for (Index m = warp.lane; m < out.value.columns; m += warp_size) {
      const Four<T> own = by.at(term.row, m);
      out.value(i, m) = by_tangent.at(term.row, m).dot(term.share()) + own.dot(change.weight);
      out.slope(i, m) = change.z * own.dot(term.share());
    }
  }
};

}  // namespace dpsinter::cuda

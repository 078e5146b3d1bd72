// Kernels for the terms that lie inside a table. A term adds to a few moments and never touches the
// channels: one matrix product takes all centres from moments to T, and its transpose comes back.
#pragma once

#include "engine/cuda/kernels/terms.h"

namespace dpsinter::cuda {

inline constexpr Index most_powers = warp_size / 2;

// Column 0 of the moments is 1, for what an atom has alone. Column 1 + u counts the neighbours of
// type u that are outside the table or excluded, for the constant that each of those adds.
template <typename T>
struct Tables {
  struct Place {
    Index column = no_index;  // Of power 0, if the term is inside.
    T t = 0;
    T scale = 0;  // dt/dz
  };

  Terms<T> terms;
  const T* knots;
  Index order;

  DPSINTER_DEVICE Place locate(const Term<T>& term) const {
    if (term.kind != Term<T>::Kind::moving) return {};
    const Curve<T>& curve = terms.curves[term.curve];
    if (curve.intervals == 0) return {};
    const T* at = knots + curve.first_knot;
    const T size = std::abs(term.z);
    if (!(size >= at[0] && size < at[curve.intervals])) return {};
    Index low = 0;
    for (Index high = curve.intervals; high - low > 1;) {
      const Index middle = (low + high) / 2;
      const bool above = size >= at[middle];
      low = above ? middle : low;
      high = above ? high : middle;
    }
    const T scale = 2 / (at[low + 1] - at[low]);
    const bool negative = terms.three_body() && term.z < 0;
    return {curve.first_row + (low + (negative ? curve.intervals : 0)) * order,
            (size - at[low]) * scale - 1, negative ? -scale : scale};
  }

  // Whether the term must go through the embedding.
  DPSINTER_DEVICE bool is_lone(const Term<T>& term, const Place& place) const {
    if (term.kind == Term<T>::Kind::moving) return place.column == no_index;
    return term.kind != Term<T>::Kind::none && terms.inert_terms;
  }
};

// For each row: adds to the moments, or with kTangent to their change. Lanes first take a term
// each, and then a power and two components each, for the terms of one interval at a time.
template <typename T, bool kTangent>
struct SumMoments {
  struct Shared {
    T t[warp_size];
    T plain[4][warp_size];   // What multiplies tᵖ,
    T sloped[4][warp_size];  // and its derivative.
  };
  Tables<T> tables;
  Components<T> moments;
  Index* lone_counts;  // [curve]
  Status* status;

  // Returns the term's column.
  DPSINTER_DEVICE Index offer(Index row, Index i, Warp<Shared> warp) const {
    const Term<T> term = tables.terms.at(row, i);
    const auto place = tables.locate(term);
    if (place.column == no_index) {
      if (kTangent || term.kind == Term<T>::Kind::none) return no_index;
      if (!tables.terms.inert_terms && !tables.terms.three_body())
        moments.add(row, 1 + term.curve, {1, {1, 1, 1}});
      if (!tables.is_lone(term, place)) return no_index;
      atomicAdd(&lone_counts[term.curve], Index{1});
      atomicAdd(&status->lone_terms, Counter{1});
      return no_index;
    }
    TermChange<T> change{0, term.weight};
    if (kTangent) change = tables.terms.change(row, i);
    warp.shared.t[warp.lane] = place.t;
    for (int k = 0; k < 4; ++k) {
      warp.shared.plain[k][warp.lane] = change.weight[k];
      if (kTangent) warp.shared.sloped[k][warp.lane] = term.weight[k] * change.z * place.scale;
    }
    return place.column;
  }

  DPSINTER_DEVICE void add(Index row, Index column, Index members, Warp<Shared> warp) const {
    const Index p = warp.lane % most_powers;
    const Index k = warp.lane / most_powers * 2;
    if (p >= tables.order || k >= moments.count()) return;
    const Index lower = p == 0 ? 0 : p - 1;
    T sums[2] = {0, 0};
    for (; members != 0; members &= members - 1) {
      const int j = __ffs(static_cast<int>(members)) - 1;
      const T t = warp.shared.t[j];
      T below = 1;
      T square = t;
      for (Index bit = 1; bit < most_powers; bit *= 2, square *= square)
        below *= (lower & bit) != 0 ? square : 1;
      for (Index h = 0; h < 2; ++h) {
        sums[h] += (p == 0 ? 1 : below * t) * warp.shared.plain[k + h][j];
        if (kTangent) sums[h] += static_cast<T>(p) * below * warp.shared.sloped[k + h][j];
      }
    }
    // No other lane adds here. An atomic addition does not wait for the old value.
    atomicAdd(&moments(k, row, column + p), sums[0]);
    if (moments.count() > 1) atomicAdd(&moments(k + 1, row, column + p), sums[1]);
  }

  DPSINTER_DEVICE void operator()(Index row, Warp<Shared> warp) const {
    if (!kTangent && warp.lane == 0) moments(0, row, 0) = 1;
    const Index count = tables.terms.count(row);
    for (Index i = warp.lane; i - warp.lane < count; i += warp_size) {
      const Index own = i < count ? offer(row, i, warp) : no_index;
      __syncwarp();
      for (Index waiting = __ballot_sync(every_lane, own != no_index); waiting != 0;) {
        const Index column = __shfl_sync(every_lane, own, __ffs(static_cast<int>(waiting)) - 1);
        const Index members = __ballot_sync(every_lane, own == column);
        add(row, column, members, warp);
        waiting &= ~members;
      }
      __syncwarp();
    }
  }
};

// For each row: from the energy's gradient by the moments, which is one polynomial for each
// interval and component, to that by the edges.
template <typename T>
struct SpreadMoments {
  using Shared = Unshared;
  Tables<T> tables;
  Components<T> by;

  DPSINTER_DEVICE void operator()(Index row, Warp<Shared> warp) const {
    const Index count = tables.terms.count(row);
    for (Index i = warp.lane; i < count; i += warp_size) {
      const Term<T> term = tables.terms.at(row, i);
      const auto place = tables.locate(term);
      if (place.column == no_index) continue;
      Four<T> value{};
      Four<T> slope{};
      for (Index p = tables.order; p-- > 0;) {
        slope = slope * place.t + value;
        value = value * place.t + by.at(row, place.column + p);
      }
      tables.terms.add_gradient(row, i, {slope.dot(term.weight) * place.scale, value});
    }
  }
};

}  // namespace dpsinter::cuda

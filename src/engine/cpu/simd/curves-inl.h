// The trainer's sums over the terms of a curve. Included by kernels.cpp once for each instruction
// set.
//
// The powers of a term's t lie along the lanes. A term adds to eight successive moments in each of
// its rows, and terms seldom follow each other in one interval, so there is little to wait for.

template <typename T>
using PowerTag = hn::CappedTag<T, curve_order>;

// Calls `use` with t^p and its derivative by z, for as many p at a time as a vector holds.
template <typename T, typename Use>
HWY_INLINE void with_powers(const CurveTerm<T>& term, Use use) {
  const PowerTag<T> d;
  const hn::RebindToSigned<PowerTag<T>> whole;
  const auto one = hn::Set(d, 1);
  const auto t = hn::Set(d, term.t);
  const auto t2 = hn::Mul(t, t);
  const auto t4 = hn::Mul(t2, t2);
  const auto to_the = [&](auto exponents) {
    const auto factor = [&](int bit, auto power) {
      const auto has_bit = hn::RebindMask(d, hn::TestBit(exponents, hn::Set(whole, bit)));
      return hn::IfThenElse(has_bit, power, one);
    };
    return hn::Mul(hn::Mul(factor(1, t), factor(2, t2)), factor(4, t4));
  };
  DPSINTER_UNROLL
  for (int p = 0; p < static_cast<int>(curve_order); p += hn::MaxLanes(d)) {
    const auto steepness = hn::Mul(hn::Iota(d, p), hn::Set(d, term.scale));
    use(p, to_the(hn::Iota(whole, p)), hn::Mul(steepness, to_the(hn::Iota(whole, p - 1))));
  }
}

template <typename T>
void add_terms(const CurveMoments<T>& sums, bool of_changes) {
  const PowerTag<T> d;
  const auto [terms, components, rows, shared, moments] = sums;
  for (const CurveTerm<T>& term : terms) {
    if (term.first >= shared) continue;
    T* const first = moments[term.row] + term.first;
    const std::size_t step = rows * moments.stride;
    with_powers(term, [&, count = components](int p, auto value, auto slope) {
      slope = hn::Mul(slope, hn::Set(d, term.z_change));
      for (std::size_t k = 0; k < count; ++k) {
        T* const out = first + k * step + p;
        auto sum =
            hn::MulAdd(hn::Set(d, term.weight[k]), of_changes ? slope : value, hn::LoadU(d, out));
        if (of_changes) sum = hn::MulAdd(hn::Set(d, term.weight_change[k]), value, sum);
        hn::StoreU(sum, d, out);
      }
    });
  }
}

template <typename T>
void read_terms(const CurveMoments<T>& sums) {
  const PowerTag<T> d;
  const auto [terms, components, rows, shared, moments] = sums;
  for (CurveTerm<T>& term : terms) {
    if (term.first >= shared) continue;
    const T* const first = moments[term.row] + term.first;
    const std::size_t step = rows * moments.stride;
    with_powers(term, [&, count = components](int p, auto value, auto slope) {
      auto weighted = hn::Zero(d);
      for (std::size_t k = 0; k < count; ++k) {
        const auto gradient = hn::LoadU(d, first + k * step + p);
        term.weight_change[k] += hn::GetLane(hn::SumOfLanes(d, hn::Mul(gradient, value)));
        weighted = hn::MulAdd(hn::Set(d, term.weight[k]), gradient, weighted);
      }
      term.z_change += hn::GetLane(hn::SumOfLanes(d, hn::Mul(weighted, slope)));
    });
  }
}

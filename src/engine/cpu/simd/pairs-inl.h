// Work on each pair of atoms. Included by kernels.cpp once for each instruction set.

template <typename T>
void geometry(const PairArrays<T>& pairs, const Switch& range) {
  const Tag<T> d;
  const Vec<T> one = hn::Set(d, 1);
  const Vec<T> end = hn::Set(d, static_cast<T>(range.end));
  // A switch of no width is a step, which this finite slope reproduces.
  const Vec<T> inverse_width = hn::Set(d, static_cast<T>(1 / std::max(range.width, 1e-30)));
  for (std::size_t j = 0; j < pairs.count; j += lanes<T>) {
    Vec<T> x = hn::LoadU(d, pairs.x + j);
    Vec<T> y = hn::LoadU(d, pairs.y + j);
    Vec<T> z = hn::LoadU(d, pairs.z + j);
    const Vec<T> r = hn::Sqrt(hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z))));
    const Vec<T> inverse_r = hn::Div(one, hn::Add(r, hn::Set(d, static_cast<T>(range.protection))));
    const Vec<T> u = hn::Min(hn::Max(hn::Mul(hn::Sub(end, r), inverse_width), hn::Zero(d)), one);
    const Vec<T> quadratic =
        hn::MulAdd(hn::MulAdd(u, hn::Set(d, 6), hn::Set(d, -15)), u, hn::Set(d, 10));
    const Vec<T> s = hn::Mul(hn::Mul(hn::Mul(u, u), hn::Mul(u, inverse_r)), quadratic);
    const Vec<T> hump = hn::Mul(u, hn::Sub(one, u));
    const Vec<T> fall = hn::Mul(hn::Mul(hump, hump), hn::Mul(inverse_width, hn::Set(d, -30)));
    x = hn::Mul(x, inverse_r);
    y = hn::Mul(y, inverse_r);
    z = hn::Mul(z, inverse_r);
    hn::StoreU(x, d, pairs.x + j);
    hn::StoreU(y, d, pairs.y + j);
    hn::StoreU(z, d, pairs.z + j);
    if (range.depth_from > 0) {
      const Vec<T> depth = hn::Sub(hn::Set(d, static_cast<T>(range.depth_from)), r);
      hn::StoreU(hn::Max(depth, hn::Zero(d)), d, pairs.s + j);
      hn::StoreU(hn::IfThenElseZero(hn::Gt(depth, hn::Zero(d)), hn::Neg(one)), d,
                 pairs.s_slope + j);
    } else {
      hn::StoreU(s, d, pairs.s + j);
      hn::StoreU(hn::Mul(hn::Sub(fall, s), inverse_r), d, pairs.s_slope + j);
    }
    hn::StoreU(inverse_r, d, pairs.inverse_r + j);
    hn::StoreInterleaved4(one, x, y, z, d, pairs.weight + 4 * j);
  }
}

template <typename T>
void gradient(const PairArrays<T>& pairs, const Switch& range) {
  const Tag<T> d;
  for (std::size_t j = 0; j < pairs.count; j += lanes<T>) {
    const Vec<T> x = hn::LoadU(d, pairs.x + j);
    const Vec<T> y = hn::LoadU(d, pairs.y + j);
    const Vec<T> z = hn::LoadU(d, pairs.z + j);
    const Vec<T> inverse_r = hn::LoadU(d, pairs.inverse_r + j);
    Vec<T> by[4];
    hn::LoadInterleaved4(d, pairs.by_slope + 4 * j, by[0], by[1], by[2], by[3]);
    const Vec<T> by_s = hn::MulAdd(by[1], x, hn::MulAdd(by[2], y, hn::MulAdd(by[3], z, by[0])));
    hn::LoadInterleaved4(d, pairs.by_value + 4 * j, by[0], by[1], by[2], by[3]);
    const Vec<T> turn = hn::MulAdd(by[1], x, hn::MulAdd(by[2], y, hn::Mul(by[3], z)));
    Vec<T> along = hn::NegMulAdd(turn, inverse_r, hn::Mul(by_s, hn::LoadU(d, pairs.s_slope + j)));
    if (range.protection != 0) {  // The direction is then shorter than 1.
      along = hn::Div(along, hn::Sqrt(hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z)))));
    }
    hn::StoreU(hn::MulAdd(along, x, hn::Mul(by[1], inverse_r)), d, pairs.x + j);
    hn::StoreU(hn::MulAdd(along, y, hn::Mul(by[2], inverse_r)), d, pairs.y + j);
    hn::StoreU(hn::MulAdd(along, z, hn::Mul(by[3], inverse_r)), d, pairs.z + j);
  }
}

// The four components of a pair fill one vector, or several where vectors are short.
template <typename T>
using Quad = hn::CappedTag<T, 4>;

// `order` is a multiple of this.
constexpr std::size_t powers_at_once = 4;

template <typename T>
void add_moments(const PairArrays<T>& pairs, const TablePlace<T>* places, std::size_t intervals,
                 std::size_t order, Rows<T> moments) {
  const Quad<T> d;
  const T* weights = pairs.weight;
  for (std::size_t j = 0, count = pairs.count; j < count; ++j) {
    const TablePlace<T> place = places[j];
    if (place.interval >= intervals) continue;
    const auto t = hn::Set(d, place.t);
    for (std::size_t k = 0; k < 4; k += hn::MaxLanes(d)) {
      T* out = moments[place.row] + place.interval * order * 4 + k;
      auto term = hn::LoadU(d, weights + 4 * j + k);
      for (const T* end = out + 4 * order; out != end;) {
        DPSINTER_UNROLL
        for (std::size_t p = 0; p < powers_at_once; ++p, out += 4) {
          hn::StoreU(hn::Add(hn::LoadU(d, out), term), d, out);
          term = hn::Mul(term, t);
        }
      }
    }
  }
}

template <typename T>
void read_moments(const PairArrays<T>& pairs, const TablePlace<T>* places, std::size_t intervals,
                  std::size_t order, Rows<T> by_moment) {
  const Quad<T> d;
  T* by_value = pairs.by_value;
  T* by_slope = pairs.by_slope;
  for (std::size_t j = 0, count = pairs.count; j < count; ++j) {
    const TablePlace<T> place = places[j];
    if (place.interval >= intervals) continue;
    const auto t = hn::Set(d, place.t);
    for (std::size_t k = 0; k < 4; k += hn::MaxLanes(d)) {
      const T* first = by_moment[place.row] + place.interval * order * 4 + k;
      auto value = hn::Zero(d);
      auto slope = hn::Zero(d);
      for (const T* in = first + 4 * order; in != first;) {
        DPSINTER_UNROLL
        for (std::size_t p = 0; p < powers_at_once; ++p) {
          in -= 4;
          slope = hn::MulAdd(slope, t, value);
          value = hn::MulAdd(value, t, hn::LoadU(d, in));
        }
      }
      hn::StoreU(value, d, by_value + 4 * j + k);
      hn::StoreU(hn::Mul(slope, hn::Set(d, place.scale)), d, by_slope + 4 * j + k);
    }
  }
}

template <typename T>
void interleave(Rows<T> four, std::size_t width, T* out) {
  const Tag<T> d;
  for (std::size_t i = 0; i < width; i += lanes<T>) {
    hn::StoreInterleaved4(hn::LoadU(d, four[0] + i), hn::LoadU(d, four[1] + i),
                          hn::LoadU(d, four[2] + i), hn::LoadU(d, four[3] + i), d, out + 4 * i);
  }
}

template <typename T, std::size_t kVectors, bool kSlope>
HWY_INLINE void polynomial_part(Rows<const T> coefficients, std::size_t order, std::size_t first,
                                T t, T scale, T* value, T* slope) {
  const Tag<T> d;
  const Vec<T> at = hn::Set(d, t);
  Vec<T> sum[kVectors];
  Vec<T> slope_sum[kVectors];
  DPSINTER_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) {
    sum[v] = hn::LoadU(d, coefficients[order - 1] + first + v * lanes<T>);
    slope_sum[v] = hn::Zero(d);
  }
  for (std::size_t power = order - 1; power-- > 0;) {
    DPSINTER_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      if constexpr (kSlope) slope_sum[v] = hn::MulAdd(slope_sum[v], at, sum[v]);
      sum[v] = hn::MulAdd(sum[v], at, hn::LoadU(d, coefficients[power] + first + v * lanes<T>));
    }
  }
  DPSINTER_UNROLL
  for (std::size_t v = 0; v < kVectors; ++v) {
    const std::size_t i = first + v * lanes<T>;
    hn::StoreU(sum[v], d, value + i);
    if constexpr (kSlope) hn::StoreU(hn::Mul(slope_sum[v], hn::Set(d, scale)), d, slope + i);
  }
}

// Several vectors at a time, because each step of Horner's rule waits for the one before.
template <typename T, bool kSlope>
void polynomial_with(Rows<const T> coefficients, std::size_t order, std::size_t width, T t, T scale,
                     T* value, T* slope) {
  constexpr std::size_t vectors = 6;
  std::size_t i = 0;
  for (; i + (vectors - 1) * lanes<T> < width; i += vectors * lanes<T>) {
    polynomial_part<T, vectors, kSlope>(coefficients, order, i, t, scale, value, slope);
  }
  for (; i < width; i += lanes<T>) {
    polynomial_part<T, 1, kSlope>(coefficients, order, i, t, scale, value, slope);
  }
}

template <typename T>
void polynomial(Rows<const T> coefficients, std::size_t order, std::size_t width, T t, T scale,
                T* value, T* slope) {
  (slope != nullptr ? polynomial_with<T, true> : polynomial_with<T, false>)(coefficients, order,
                                                                            width, t, scale, value,
                                                                            slope);
}

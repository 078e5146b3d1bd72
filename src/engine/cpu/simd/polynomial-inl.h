// These kernels evaluate one interval of a table at one point, with the channels in the lanes.
// kernels.cpp includes this file once for each instruction set.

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

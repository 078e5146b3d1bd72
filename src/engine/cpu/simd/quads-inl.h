// A quad is four values that belong together, such as the weights (1, x, y, z) of one edge. These
// helpers move quads in and out of vectors. kernels.cpp includes this file once for each
// instruction set.
//
// A vector holds one, two or four quads. Where it is shorter than a quad, as with float64 on NEON,
// a kernel loops over the parts of the quad, and the helpers treat each part as a whole quad.

template <typename T>
constexpr std::size_t quads = std::max<std::size_t>(lanes<T> / 4, 1);

// Shuffles are cheapest within a block of 128 bits.
template <typename T>
constexpr bool quad_is_block = sizeof(T) == 4 && lanes<T> >= 4;

// Quad q of the result comes from `offset` in sources[q].
template <typename D, typename T>
HWY_INLINE hn::Vec<D> load_quads(D d, const T* const* sources, std::size_t offset) {
  if constexpr (hn::MaxLanes(D()) <= 4) {
    return hn::LoadU(d, sources[0] + offset);
  } else {
#if HWY_MAX_BYTES > 16
    const hn::Half<D> half;
    return hn::Combine(d, load_quads(half, sources + hn::MaxLanes(D()) / 8, offset),
                       load_quads(half, sources, offset));
#endif
  }
}

// Quads q and q + 1 of the result come from `offset` in sources[q], for each even q.
template <typename T>
HWY_INLINE Vec<T> load_quad_pairs(const T* const* sources, std::size_t offset) {
  const Tag<T> d;
#if HWY_MAX_BYTES > 32
  const hn::Half<Tag<T>> half;
  return hn::Combine(d, hn::LoadU(half, sources[2] + offset), hn::LoadU(half, sources[0] + offset));
#else
  return hn::LoadU(d, sources[0] + offset);
#endif
}

// Exchanges each odd quad of v[0] with the even quad before it in v[1]. A quad must be a block.
template <typename T>
HWY_INLINE void transpose_quad_pairs(Vec<T>* v) {
  const Vec<T> even = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(v[1]), v[0]);
  v[1] = hn::OddEvenBlocks(v[1], hn::SwapAdjacentBlocks(v[0]));
  v[0] = even;
}

// Every quad of the result is the one at `source`.
template <typename T>
HWY_INLINE Vec<T> repeat_quad(const T* source) {
  if constexpr (1 < quads<T> && sizeof(T) == 4) {
    return hn::LoadDup128(Tag<T>(), source);
  } else {
    const std::array<const T*, 2> sources = {source, source};
    return load_quads(Tag<T>(), sources.data(), 0);
  }
}

// Each lane of the result holds the number of its quad.
template <typename T>
HWY_INLINE auto quad_numbers() {
  return hn::ShiftRight<2>(hn::Iota(hn::RebindToSigned<Tag<T>>(), 0));
}

// Quad q of the result is the sum of the quads of v[q].
template <typename T>
HWY_INLINE Vec<T> sum_quads(const Vec<T>* v) {
#if HWY_MAX_BYTES > 16
  const Tag<T> d;
  [[maybe_unused]] const auto fold = [&](Vec<T> upper, Vec<T> lower) HWY_ATTR {
    return hn::Add(hn::ConcatLowerLower(d, upper, lower), hn::ConcatUpperUpper(d, upper, lower));
  };
  if constexpr (quads<T> == 2) return fold(v[1], v[0]);
  if constexpr (quads<T> == 4) {
    const Vec<T> even = fold(v[2], v[0]);
    const Vec<T> odd = fold(v[3], v[1]);
    return hn::Add(hn::OddEvenBlocks(odd, even),
                   hn::SwapAdjacentBlocks(hn::OddEvenBlocks(even, odd)));
  }
#endif
  return v[0];
}

// Four vectors of quads hold as many quads as a vector has lanes. This gives the lane in which
// unpack_quads() leaves quad q of vector i. In float32 a quad is one 128-bit block, and that order
// needs no shuffle across blocks.
template <typename T>
constexpr std::size_t lane_of_quad(std::size_t i, std::size_t q) {
  return sizeof(T) == 4 && 1 < quads<T> ? 4 * q + i : i * quads<T> + q;
}

// Quad q of the result holds four copies of the value for lane_of_quad(i, q).
template <typename T>
HWY_INLINE Vec<T> spread_to_quads(const T* values, std::size_t i) {
  const Tag<T> d;
  if constexpr (quads<T> == 1) {
    return hn::Set(d, values[i]);
  } else if constexpr (sizeof(T) == 4) {
#if HWY_MAX_BYTES > 16
    const Vec<T> v = hn::Load(d, values);
    if (i < 2) return i == 0 ? hn::Broadcast<0>(v) : hn::Broadcast<1>(v);
    return i == 2 ? hn::Broadcast<2>(v) : hn::Broadcast<3>(v);
#endif
  } else {
    return hn::IfThenElse(hn::FirstN(d, 4), hn::Set(d, values[2 * i]),
                          hn::Set(d, values[2 * i + 1]));
  }
}

// Sets parts[k] to element k of each of the quads at `source`.
template <typename T>
HWY_INLINE void unpack_quads(const T* source, Vec<T>* parts) {
  const Tag<T> d;
  if constexpr (sizeof(T) == 4 && 1 < quads<T>) {
#if HWY_MAX_BYTES > 16
    Vec<T> v[4];
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < 4; ++i) v[i] = hn::Load(d, source + i * lanes<T>);
    const Vec<T> low[2] = {hn::InterleaveLower(d, v[0], v[2]), hn::InterleaveLower(d, v[1], v[3])};
    const Vec<T> high[2] = {hn::InterleaveUpper(d, v[0], v[2]), hn::InterleaveUpper(d, v[1], v[3])};
    parts[0] = hn::InterleaveLower(d, low[0], low[1]);
    parts[1] = hn::InterleaveUpper(d, low[0], low[1]);
    parts[2] = hn::InterleaveLower(d, high[0], high[1]);
    parts[3] = hn::InterleaveUpper(d, high[0], high[1]);
#endif
  } else {
    hn::LoadInterleaved4(d, source, parts[0], parts[1], parts[2], parts[3]);
  }
}

// Element k of each quad of the result is the sum of that quad of v[k].
template <typename T>
HWY_INLINE Vec<T> fold_into_quads(const Vec<T>* v) {
  static_assert(quad_is_block<T>);
#if HWY_TARGET == HWY_SCALAR
  return v[0];
#else
  const Tag<T> d;
  const auto fold = [&](Vec<T> a, Vec<T> b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
  };
  return fold(fold(v[0], v[2]), fold(v[1], v[3]));
#endif
}

// Adds the sum of the lanes of v[k] to out[k · stride], for each of four vectors.
template <typename T>
HWY_INLINE void add_four_sums(const Vec<T>* v, T* out, std::size_t stride) {
  if constexpr (quad_is_block<T>) {
    const Vec<T> in_quads = fold_into_quads<T>(v);
    const Vec<T> copies[4] = {in_quads, in_quads, in_quads, in_quads};
    HWY_ALIGN T sums[lanes<T>];
    hn::Store(sum_quads<T>(copies), Tag<T>(), sums);
    for (std::size_t k = 0; k < 4; ++k) out[k * stride] += sums[k];
  } else {
    for (std::size_t k = 0; k < 4; ++k) out[k * stride] += sum_of<T>(v[k]);
  }
}

// These kernels work on the four rows of one centre's features, with the channels in the lanes.
// kernels.cpp includes this file once for each instruction set.

template <typename T>
void add_edge(const T* f, const T* g, const T* weight, std::size_t channels, Rows<T> features) {
  const Tag<T> d;
  const Vec<T> factor[4] = {hn::Set(d, weight[0]), hn::Set(d, weight[1]), hn::Set(d, weight[2]),
                            hn::Set(d, weight[3])};
  for (std::size_t m = 0; m < channels; m += lanes<T>) {
    DPSINTER_UNROLL
    for (std::size_t k = 0; k < 4; ++k)
      add_product<T>(factor[k], hn::LoadU(d, (k == 0 ? f : g) + m), features[k] + m);
  }
}

// Adds the product of row k with f or g to out[k · stride].
template <typename T>
HWY_INLINE void add_four_dots(const T* f, const T* g, Rows<T> rows, std::size_t width, T* out,
                              std::size_t stride) {
  const Tag<T> d;
  Vec<T> sum[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for (std::size_t m = 0; m < width; m += lanes<T>) {
    DPSINTER_UNROLL
    for (std::size_t k = 0; k < 4; ++k)
      sum[k] = hn::MulAdd(hn::LoadU(d, (k == 0 ? f : g) + m), hn::LoadU(d, rows[k] + m), sum[k]);
  }
  add_four_sums<T>(sum, out, stride);
}

template <typename T>
void read_edge(const T* f, const T* g, Rows<T> grad_features, std::size_t channels, T* out) {
  std::fill_n(out, 4, T{0});
  add_four_dots<T>(f, g, grad_features, channels, out, 1);
}

// D is symmetric where both indices are axes, so axis a starts at channel a. Its last vector runs
// on into the next axis, which then overwrites it.
template <typename T>
void describe(Rows<T> features, std::size_t rows, std::size_t channels, std::size_t axes,
              Rows<T> descriptor) {
  const Tag<T> d;
  for (std::size_t row = 0; row < rows; ++row) {
    const Rows<T> t = features.from_row(4 * row);
    for (std::size_t a = 0; a < axes; ++a) {
      const Vec<T> axis[4] = {hn::Set(d, t[0][a]), hn::Set(d, t[1][a]), hn::Set(d, t[2][a]),
                              hn::Set(d, t[3][a])};
      T* out = descriptor[row] + axis_start(a, channels);
      for (std::size_t m = a; m < channels; m += lanes<T>) {
        Vec<T> sum = hn::Mul(axis[3], hn::LoadU(d, t[3] + m));
        DPSINTER_UNROLL
        for (std::size_t k = 1; k < 4; ++k)
          sum = hn::MulAdd(axis[3 - k], hn::LoadU(d, t[3 - k] + m), sum);
        hn::StoreU(sum, d, out + m);
      }
    }
  }
}

// Adds the gradient by the four axes from `first` on. Summing across lanes is most of this work,
// and four axes share the last steps of that.
template <typename T>
HWY_INLINE void add_four_axes(Rows<T> t, const T* grad_descriptor, std::size_t channels,
                              std::size_t first, Rows<T> grad_t) {
  const Tag<T> d;
  for (std::size_t k = 0; k < 4; k += quads<T>) {
    const auto grad_at = [&](std::size_t a, std::size_t m) HWY_ATTR {
      return hn::LoadU(d, grad_descriptor + axis_start(first + a, channels) + m);
    };
    Vec<T> sum[quads<T>][4];
    DPSINTER_UNROLL
    for (std::size_t a = 0; a < 4; ++a) {
      const Vec<T> grad = hn::IfThenZeroElse(hn::FirstN(d, a), grad_at(a, first));
      DPSINTER_UNROLL
      for (std::size_t q = 0; q < quads<T>; ++q)
        sum[q][a] = hn::Mul(grad, hn::LoadU(d, t[k + q] + first));
    }
    for (std::size_t m = first + lanes<T>; m < channels; m += lanes<T>) {
      DPSINTER_UNROLL
      for (std::size_t a = 0; a < 4; ++a) {
        const Vec<T> grad = grad_at(a, m);
        DPSINTER_UNROLL
        for (std::size_t q = 0; q < quads<T>; ++q)
          sum[q][a] = hn::MulAdd(grad, hn::LoadU(d, t[k + q] + m), sum[q][a]);
      }
    }
    Vec<T> folded[quads<T>];
    DPSINTER_UNROLL
    for (std::size_t q = 0; q < quads<T>; ++q) folded[q] = fold_into_quads<T>(sum[q]);
    HWY_ALIGN T sums[lanes<T>];
    hn::Store(sum_quads<T>(folded), d, sums);
    const hn::CappedTag<T, 4> quad;
    DPSINTER_UNROLL
    for (std::size_t q = 0; q < quads<T>; ++q) {
      T* out = grad_t[k + q] + first;
      hn::StoreU(hn::Add(hn::LoadU(quad, out), hn::Load(quad, sums + 4 * q)), quad, out);
    }
  }
}

template <typename T>
void describe_back(Rows<T> features, Rows<T> grad_descriptor, std::size_t rows,
                   std::size_t channels, std::size_t axes, Rows<T> grad_features) {
  const Tag<T> d;
  for (std::size_t row = 0; row < rows; ++row) {
    const Rows<T> t = features.from_row(4 * row);
    const Rows<T> grad_t = grad_features.from_row(4 * row);
    // First comes the gradient of D[m,a] through its factor T[m]. The lanes past `channels` get
    // finite values that nothing uses.
    for (std::size_t m = 0; m < channels; m += lanes<T>) {
      Vec<T> sum[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      const T* in = grad_descriptor[row] + m;
      for (std::size_t a = 0, end = std::min(axes, m + lanes<T>); a < end; in += channels - ++a) {
        Vec<T> grad = hn::LoadU(d, in);
        if (a > m) grad = hn::IfThenZeroElse(hn::FirstN(d, a - m), grad);
        DPSINTER_UNROLL
        for (std::size_t k = 0; k < 4; ++k) sum[k] = hn::MulAdd(grad, hn::Set(d, t[k][a]), sum[k]);
      }
      DPSINTER_UNROLL
      for (std::size_t k = 0; k < 4; ++k) hn::StoreU(sum[k], d, grad_t[k] + m);
    }
    // Then comes the gradient through its factor T[a].
    std::size_t a = 0;
    if constexpr (quad_is_block<T>) {
      for (; a + 4 <= axes; a += 4) add_four_axes<T>(t, grad_descriptor[row], channels, a, grad_t);
    }
    for (; a < axes; ++a) {
      const T* in = grad_descriptor[row] + axis_start(a, channels) + a;
      add_four_dots<T>(in, in, t.from_column(a), channels - a, grad_t[0] + a, grad_t.stride);
    }
  }
}

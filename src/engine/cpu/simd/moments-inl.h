// The channel sums into T, and from T to D. Included by kernels.cpp once for each instruction set.

template <typename T>
void add_pair(const T* f, const T* g, const T* weight, std::size_t channels, Rows<T> t) {
  for (std::size_t k = 0; k < 4; ++k) blend<T>(weight[k], k == 0 ? f : g, 1, t[k], channels, t[k]);
}

template <typename T>
void read_pair(const T* f, const T* g, Rows<T> t, std::size_t channels, T* out) {
  const Tag<T> d;
  Vec<T> sum[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  for (std::size_t m = 0; m < channels; m += lanes<T>) {
    DPSINTER_UNROLL
    for (std::size_t k = 0; k < 4; ++k) {
      sum[k] = hn::MulAdd(hn::LoadU(d, (k == 0 ? f : g) + m), hn::LoadU(d, t[k] + m), sum[k]);
    }
  }
  DPSINTER_UNROLL
  for (std::size_t k = 0; k < 4; ++k) out[k] = sum_of<T>(sum[k]);
}

template <typename T>
void describe(Rows<T> t, std::size_t channels, std::size_t axes, T* out) {
  const Tag<T> d;
  for (std::size_t a = 0; a < axes; ++a) {
    const Vec<T> axis[4] = {hn::Set(d, t[0][a]), hn::Set(d, t[1][a]), hn::Set(d, t[2][a]),
                            hn::Set(d, t[3][a])};
    T* row = out + axis_start(a, channels);
    // The last vector runs on into the next axis, which then overwrites it.
    for (std::size_t m = a; m < channels; m += lanes<T>) {
      Vec<T> sum = hn::Mul(axis[3], hn::LoadU(d, t[3] + m));
      DPSINTER_UNROLL
      for (std::size_t k = 1; k < 4; ++k)
        sum = hn::MulAdd(axis[3 - k], hn::LoadU(d, t[3 - k] + m), sum);
      hn::StoreU(sum, d, row + m);
    }
  }
}

template <typename T>
void describe_back(Rows<T> t, const T* by_d, std::size_t channels, std::size_t axes, Rows<T> by_t) {
  const Tag<T> d;
  // D[m,a] through its factor T[m]. Lanes past `channels` get finite values that nothing uses.
  for (std::size_t m = 0; m < channels; m += lanes<T>) {
    Vec<T> sum[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    const T* in = by_d + m;
    for (std::size_t a = 0, end = std::min(axes, m + lanes<T>); a < end; in += channels - ++a) {
      Vec<T> by = hn::LoadU(d, in);
      if (a > m) by = hn::IfThenZeroElse(hn::FirstN(d, a - m), by);
      DPSINTER_UNROLL
      for (std::size_t k = 0; k < 4; ++k) sum[k] = hn::MulAdd(by, hn::Set(d, t[k][a]), sum[k]);
    }
    DPSINTER_UNROLL
    for (std::size_t k = 0; k < 4; ++k) hn::StoreU(sum[k], d, by_t[k] + m);
  }
  // And through its factor T[a].
  for (std::size_t a = 0; a < axes; ++a) {
    const T* in = by_d + axis_start(a, channels) + a;
    T sums[4];
    read_pair<T>(in, in, t.from_column(a), channels - a, sums);
    for (std::size_t k = 0; k < 4; ++k) by_t[k][a] += sums[k];
  }
}

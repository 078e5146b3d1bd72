// What only training needs. Included by kernels.cpp once for each instruction set.

// The second derivative at x, where the activation gives `active`.
template <typename T, Activation::Kind kKind>
HWY_INLINE Vec<T> curvature_of(const Activation& activation, Vec<T> x, const Active<T>& active) {
  using Kind = Activation::Kind;
  const Tag<T> d;
  const Vec<T> one = hn::Set(d, 1);
  const Vec<T> two = hn::Set(d, 2);
  if constexpr (kKind == Kind::tanh) {
    return hn::Mul(hn::Mul(active.value, active.slope), hn::Neg(two));
  } else if constexpr (kKind == Kind::sigmoid) {
    return hn::Mul(active.slope, hn::NegMulAdd(two, active.value, one));
  } else if constexpr (kKind == Kind::softplus) {
    return sigmoid<T>(x).slope;
  } else if constexpr (kKind == Kind::gelu || kKind == Kind::silu) {
    // Both are x · sigmoid(u), with u = (linear + cubic · x²) · x.
    constexpr bool gelu = kKind == Kind::gelu;
    const Vec<T> linear = hn::Set(d, static_cast<T>(gelu ? 2 * gelu_scale : 1));
    const auto cubic = static_cast<T>(gelu ? 2 * gelu_scale * gelu_cubic(activation.kind) : 0);
    const Vec<T> square = hn::Mul(hn::Mul(x, x), hn::Set(d, cubic));
    const Active<T> gate = sigmoid<T>(hn::Mul(x, hn::Add(linear, square)));
    const Vec<T> inner = hn::MulAdd(square, hn::Set(d, 3), linear);
    const Vec<T> bend = hn::Mul(hn::Mul(x, inner), hn::NegMulAdd(two, gate.value, one));
    return hn::Mul(gate.slope,
                   hn::MulAdd(hn::Add(two, bend), inner, hn::Mul(square, hn::Set(d, 6))));
  } else if constexpr (kKind == Kind::silut) {
    const Vec<T> t = hn::Sub(active.value, hn::Set(d, static_cast<T>(activation.offset)));
    const Vec<T> high =
        hn::Mul(hn::Mul(t, active.slope), hn::Set(d, static_cast<T>(-2 * activation.slope)));
    return hn::IfThenElse(hn::Lt(x, hn::Set(d, static_cast<T>(activation.threshold))),
                          curvature_of<T, Kind::silu>(activation, x, active), high);
  } else {
    return hn::Zero(d);
  }
}

template <typename T, Activation::Kind kKind>
void activate_twice_with(const Activation& activation, const T* bias, Rows<T> y, Rows<T> slope,
                         Rows<T> curvature, std::size_t rows, std::size_t width) {
  const Tag<T> d;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < width; i += lanes<T>) {
      const Vec<T> sum = hn::Add(hn::LoadU(d, y[row] + i), hn::LoadU(d, bias + i));
      const Active<T> active = apply<T, kKind>(activation, sum);
      hn::StoreU(active.value, d, y[row] + i);
      hn::StoreU(active.slope, d, slope[row] + i);
      hn::StoreU(curvature_of<T, kKind>(activation, sum, active), d, curvature[row] + i);
    }
  }
}

template <typename T>
void activate_twice(const Activation& activation, const T* bias, Rows<T> y, Rows<T> slope,
                    Rows<T> curvature, std::size_t rows, std::size_t width) {
  with_kind(activation.kind, [&](auto kind) {
    activate_twice_with<T, kind.value>(activation, bias, y, slope, curvature, rows, width);
  });
}

template <typename T>
void add_outer(Rows<T> a, Rows<T> b, std::size_t channels, std::size_t axes, T* out) {
  const Tag<T> d;
  for (std::size_t i = 0; i < axes; i += lanes<T>) {
    Vec<T> axis[4];
    DPSINTER_UNROLL
    for (std::size_t k = 0; k < 4; ++k) axis[k] = first_of<T>(axes - i, hn::LoadU(d, b[k] + i));
    for (std::size_t m = 0; m < channels; ++m) {
      Vec<T> sum = hn::LoadU(d, out + m * axes + i);
      DPSINTER_UNROLL
      for (std::size_t k = 0; k < 4; ++k) sum = hn::MulAdd(hn::Set(d, a[k][m]), axis[k], sum);
      hn::StoreU(sum, d, out + m * axes + i);
    }
  }
}

// The sum over the axes would be one across the lanes, so each square of `by_d` is transposed.
template <typename T>
void add_outer_back(Rows<T> t, const T* by_d, std::size_t channels, std::size_t axes,
                    Rows<T> by_t) {
  const Tag<T> d;
  for (std::size_t i = 0; i < axes; i += lanes<T>) {
    Vec<T> by_axis[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (std::size_t m = 0; m < channels; m += lanes<T>) {
      Vec<T> square[lanes<T>];
      DPSINTER_UNROLL
      for (std::size_t j = 0; j < lanes<T>; ++j) {
        square[j] = hn::Zero(d);
        if (m + j >= channels) continue;
        square[j] = first_of<T>(axes - i, hn::LoadU(d, by_d + (m + j) * axes + i));
        DPSINTER_UNROLL
        for (std::size_t k = 0; k < 4; ++k)
          by_axis[k] = hn::MulAdd(square[j], hn::Set(d, t[k][m + j]), by_axis[k]);
      }
      transpose_square<T>(square);
      DPSINTER_UNROLL
      for (std::size_t k = 0; k < 4; ++k) {
        Vec<T> sum = hn::LoadU(d, by_t[k] + m);
        DPSINTER_UNROLL
        for (std::size_t j = 0; j < lanes<T>; ++j)
          sum = hn::MulAdd(square[j], hn::Set(d, t[k][i + j]), sum);
        hn::StoreU(sum, d, by_t[k] + m);
      }
    }
    DPSINTER_UNROLL
    for (std::size_t k = 0; k < 4; ++k) add_product<T>(by_axis[k], hn::Set(d, 1), by_t[k] + i);
  }
}

template <typename T>
void adam(const Adam<T>& step, std::size_t count, T* gradient, T* first, T* second, T* weights) {
  const Tag<T> d;
  const auto [scale, first_share, second_share, rate, epsilon, penalty, shrink] = step;
  // The moments of a weight with no gradient would decay into the subnormal numbers, which are
  // slow.
  const Vec<T> floor = hn::Set(d, std::numeric_limits<T>::min() * T{1e8});
  for (std::size_t i = 0; i < count; i += lanes<T>) {
    const Vec<T> w = hn::LoadU(d, weights + i);
    const Vec<T> g =
        hn::MulAdd(hn::Set(d, penalty), w, hn::Mul(hn::Set(d, scale), hn::LoadU(d, gradient + i)));
    Vec<T> m = hn::LoadU(d, first + i);
    Vec<T> v = hn::LoadU(d, second + i);
    m = hn::MulAdd(hn::Set(d, first_share), hn::Sub(hn::Add(g, floor), m), m);
    v = hn::MulAdd(hn::Set(d, second_share), hn::Sub(hn::MulAdd(g, g, floor), v), v);
    hn::StoreU(hn::Zero(d), d, gradient + i);
    hn::StoreU(m, d, first + i);
    hn::StoreU(v, d, second + i);
    const Vec<T> move = hn::Div(m, hn::Add(hn::Sqrt(v), hn::Set(d, epsilon)));
    hn::StoreU(hn::MulAdd(hn::Set(d, -rate), move, hn::NegMulAdd(hn::Set(d, shrink), w, w)), d,
               weights + i);
  }
}

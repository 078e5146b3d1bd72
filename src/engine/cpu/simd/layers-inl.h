// The element-wise parts of a layer. Included by kernels.cpp once for each instruction set.

template <typename T>
struct Active {
  Vec<T> value;
  Vec<T> slope;
};

// exp(-|x|), kept far above the subnormal numbers, which are slow.
template <typename T>
HWY_INLINE Vec<T> decay(Vec<T> x) {
  const Tag<T> d;
  return hn::Exp(d, hn::Neg(hn::Min(hn::Abs(x), hn::Set(d, sizeof(T) == 4 ? 40 : 300))));
}

template <typename T>
HWY_INLINE Active<T> sigmoid(Vec<T> x) {
  const Tag<T> d;
  const Vec<T> e = decay<T>(x);
  const Vec<T> upper = hn::Div(hn::Set(d, 1), hn::Add(hn::Set(d, 1), e));
  const Vec<T> lower = hn::Mul(e, upper);
  return {hn::IfThenElse(hn::Lt(x, hn::Zero(d)), lower, upper), hn::Mul(lower, upper)};
}

template <typename T, Activation::Kind kKind>
HWY_INLINE Active<T> apply(const Activation& activation, Vec<T> x) {
  using Kind = Activation::Kind;
  const Tag<T> d;
  const Vec<T> zero = hn::Zero(d);
  const Vec<T> one = hn::Set(d, 1);
  if constexpr (kKind == Kind::tanh) {
    const Vec<T> t = hn::Tanh(d, x);
    return {t, hn::NegMulAdd(t, t, one)};
  } else if constexpr (kKind == Kind::sigmoid) {
    return sigmoid<T>(x);
  } else if constexpr (kKind == Kind::softplus) {
    return {hn::Add(hn::Max(x, zero), hn::Log1p(d, decay<T>(x))), sigmoid<T>(x).value};
  } else if constexpr (kKind == Kind::relu) {
    return {hn::Max(x, zero), hn::IfThenElseZero(hn::Gt(x, zero), one)};
  } else if constexpr (kKind == Kind::relu6) {
    const Vec<T> six = hn::Set(d, 6);
    return {hn::Min(hn::Max(x, zero), six),
            hn::IfThenElseZero(hn::And(hn::Gt(x, zero), hn::Lt(x, six)), one)};
  } else if constexpr (kKind == Kind::gelu) {
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    const Vec<T> linear = hn::Set(d, static_cast<T>(2 * gelu_scale));
    const Vec<T> square = hn::Mul(
        hn::Mul(x, x), hn::Set(d, static_cast<T>(2 * gelu_scale * gelu_cubic(activation.kind))));
    const Active<T> gate = sigmoid<T>(hn::Mul(x, hn::Add(linear, square)));
    const Vec<T> inner_slope = hn::MulAdd(square, hn::Set(d, 3), linear);
    return {hn::Mul(x, gate.value), hn::MulAdd(hn::Mul(x, gate.slope), inner_slope, gate.value)};
  } else if constexpr (kKind == Kind::silu) {
    const Active<T> gate = sigmoid<T>(x);
    return {hn::Mul(x, gate.value), hn::MulAdd(x, gate.slope, gate.value)};
  } else if constexpr (kKind == Kind::silut) {
    const Vec<T> past = hn::Sub(x, hn::Set(d, static_cast<T>(activation.threshold)));
    const Vec<T> slope = hn::Set(d, static_cast<T>(activation.slope));
    const Vec<T> offset = hn::Set(d, static_cast<T>(activation.offset));
    const Active<T> low = apply<T, Kind::silu>(activation, x);
    const Active<T> high = apply<T, Kind::tanh>(activation, hn::Mul(slope, past));
    const auto below = hn::Lt(past, zero);
    return {hn::IfThenElse(below, low.value, hn::Add(high.value, offset)),
            hn::IfThenElse(below, low.slope, hn::Mul(high.slope, slope))};
  } else {
    return {x, one};
  }
}

template <typename T, Activation::Kind kKind>
void activate_with(const Activation& activation, const T* bias, const T* step, Rows<T> y,
                   Rows<T> slope, std::size_t rows, std::size_t width) {
  const Tag<T> d;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < width; i += lanes<T>) {
      const Vec<T> sum = hn::Add(hn::LoadU(d, y[row] + i), hn::LoadU(d, bias + i));
      const Active<T> active = apply<T, kKind>(activation, sum);
      const Vec<T> factor = hn::LoadU(d, step + i);
      hn::StoreU(hn::Mul(active.value, factor), d, y[row] + i);
      hn::StoreU(hn::Mul(active.slope, factor), d, slope[row] + i);
    }
  }
}

// Calls `use` with the kind as a constant.
template <typename Use>
HWY_INLINE void with_kind(Activation::Kind kind, Use use) {
  using Kind = Activation::Kind;
  // clang-format off
  switch (kind) {
    case Kind::linear: return use(std::integral_constant<Kind, Kind::linear>());
    case Kind::tanh: return use(std::integral_constant<Kind, Kind::tanh>());
    case Kind::sigmoid: return use(std::integral_constant<Kind, Kind::sigmoid>());
    case Kind::softplus: return use(std::integral_constant<Kind, Kind::softplus>());
    case Kind::relu: return use(std::integral_constant<Kind, Kind::relu>());
    case Kind::relu6: return use(std::integral_constant<Kind, Kind::relu6>());
    case Kind::gelu:
    case Kind::gelu_tf: return use(std::integral_constant<Kind, Kind::gelu>());
    case Kind::silu: return use(std::integral_constant<Kind, Kind::silu>());
    case Kind::silut: return use(std::integral_constant<Kind, Kind::silut>());
  }
  // clang-format on
}

template <typename T>
void activate(const Activation& activation, const T* bias, const T* step, Rows<T> y, Rows<T> slope,
              std::size_t rows, std::size_t width) {
  with_kind(activation.kind, [&](auto kind) {
    activate_with<T, kind.value>(activation, bias, step, y, slope, rows, width);
  });
}

template <typename T>
void scale_rows(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width) {
  const Tag<T> d;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < width; i += lanes<T>) {
      hn::StoreU(hn::Mul(hn::LoadU(d, a[row] + i), hn::LoadU(d, b[row] + i)), d, a[row] + i);
    }
  }
}

template <typename T>
void blend(T p, const T* a, T q, const T* b, std::size_t width, T* out) {
  const Tag<T> d;
  for (std::size_t i = 0; i < width; i += lanes<T>) {
    const Vec<T> second = hn::Mul(hn::Set(d, q), hn::LoadU(d, b + i));
    hn::StoreU(hn::MulAdd(hn::Set(d, p), hn::LoadU(d, a + i), second), d, out + i);
  }
}

template <typename T>
void add_rows(Rows<T> a, Rows<T> b, std::size_t rows, std::size_t width) {
  for (std::size_t row = 0; row < rows; ++row) blend<T>(1, a[row], 1, b[row], width, a[row]);
}

template <typename T>
void round_rows(const Rounding& rounding, Rows<T> y, std::size_t rows, std::size_t width) {
  const Tag<T> d;
  const Vec<T> step = hn::Set(d, static_cast<T>(rounding.step));
  const Vec<T> least = hn::Set(d, static_cast<T>(rounding.least));
  const Vec<T> most = hn::Set(d, static_cast<T>(rounding.most));
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < width; i += lanes<T>) {
      const Vec<T> level = hn::Round(hn::Div(hn::LoadU(d, y[row] + i), step));
      hn::StoreU(hn::Mul(hn::Min(hn::Max(level, least), most), step), d, y[row] + i);
    }
  }
}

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

// tanh(x) is m / (m + 2) with m = 2^y - 1 and y = 2x / ln 2. With y = n + r for a whole n, m is
// 2^n · (2^r - 1) + (2^n - 1), which keeps its relative accuracy near zero. The error is below
// 3 units in the last place. Highway's Tanh takes about twice as many instructions, to serve
// arguments that this one clamps. Each step runs on all the vectors, because it waits for the last.
template <std::size_t kCount>
HWY_INLINE void tanh_in_place(Vec<float>* x) {
  const Tag<float> d;
  // Beyond this argument the result rounds to 1.
  const Vec<float> limit = hn::Set(d, 9.1F);
  const Vec<float> to_y = hn::Set(d, static_cast<float>(2 / std::numbers::ln2));
  // Adding this rounds to a whole number, and leaves the exponent of 2^n in the lowest bits.
  const Vec<float> rounder = hn::Set(d, 0x1.8p23F + 127);
  // These are the minimax coefficients of (2^r - 1) / r for |r| ≤ 1/2, with an error of 1e-8.
  constexpr std::array<float, 6> series = {1.54035123e-4F, 1.33907355e-3F, 9.6182375e-3F,
                                           5.55035743e-2F, 0.240226498F,   0.693147188F};
  Vec<float> power[kCount];
  Vec<float> r[kCount];
  DPSINTER_UNROLL
  for (std::size_t i = 0; i < kCount; ++i) {
    const Vec<float> y = hn::Mul(hn::Max(hn::Neg(limit), hn::Min(limit, x[i])), to_y);
    const Vec<float> rounded = hn::Add(y, rounder);
    r[i] = hn::Sub(y, hn::Sub(rounded, rounder));
    power[i] =
        hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Tag<float>>(), rounded)));
    x[i] = hn::Set(d, series[0]);
  }
  DPSINTER_UNROLL
  for (std::size_t term = 1; term < series.size(); ++term) {
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < kCount; ++i)
      x[i] = hn::MulAdd(x[i], r[i], hn::Set(d, series[term]));
  }
  DPSINTER_UNROLL
  for (std::size_t i = 0; i < kCount; ++i) {
    const Vec<float> m =
        hn::MulAdd(x[i], hn::Mul(r[i], power[i]), hn::Sub(power[i], hn::Set(d, 1)));
    x[i] = hn::Div(m, hn::Add(m, hn::Set(d, 2)));
  }
}

template <typename T, Activation::Kind kKind>
HWY_INLINE Active<T> apply(const Activation& activation, Vec<T> x) {
  using Kind = Activation::Kind;
  const Tag<T> d;
  const Vec<T> zero = hn::Zero(d);
  const Vec<T> one = hn::Set(d, 1);
  if constexpr (kKind == Kind::tanh) {
    if constexpr (sizeof(T) == 4) {
      tanh_in_place<1>(&x);
    } else {
      x = hn::Tanh(d, x);
    }
    return {x, hn::NegMulAdd(x, x, one)};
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
  const auto sum_at = [&](std::size_t row, std::size_t i) HWY_ATTR {
    return hn::Add(hn::LoadU(d, y[row] + i), hn::LoadU(d, bias + i));
  };
  const auto store = [&](std::size_t row, std::size_t i, Active<T> active) HWY_ATTR {
    const Vec<T> factor = hn::LoadU(d, step + i);
    hn::StoreU(hn::Mul(active.value, factor), d, y[row] + i);
    hn::StoreU(hn::Mul(active.slope, factor), d, slope[row] + i);
  };
  std::size_t row = 0;
  if constexpr (kKind == Activation::Kind::tanh && sizeof(T) == 4) {
    constexpr std::size_t together = 4;
    for (; row + together <= rows; row += together) {
      for (std::size_t i = 0; i < width; i += lanes<T>) {
        Vec<T> x[together];
        DPSINTER_UNROLL
        for (std::size_t n = 0; n < together; ++n) x[n] = sum_at(row + n, i);
        tanh_in_place<together>(x);
        DPSINTER_UNROLL
        for (std::size_t n = 0; n < together; ++n)
          store(row + n, i, {x[n], hn::NegMulAdd(x[n], x[n], hn::Set(d, 1))});
      }
    }
  }
  for (; row < rows; ++row) {
    for (std::size_t i = 0; i < width; i += lanes<T>)
      store(row, i, apply<T, kKind>(activation, sum_at(row, i)));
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

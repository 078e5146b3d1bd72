// These are the kernels of DPA-4C, with one centre in each lane. kernels.cpp includes this file
// once for each instruction set.
//
// A look-up in a fine table would need a gather for each lane. So the amplitudes are Chebyshev
// series over a few wide shells, whose coefficients are the same in all lanes. The scalar channels,
// which are most, cost an edge nothing: it adds only to the sums of χ·T_k, and one product takes
// those to all channels. With kMoving, the same code carries the trainer's tangents.

template <typename T>
struct Moving {
  Vec<T> value;
  Vec<T> tangent;
};

template <typename T>
HWY_INLINE Vec<T> vector_at(const T* vectors, std::size_t index) {
  return hn::Load(Tag<T>(), vectors + index * lanes<T>);
}

template <typename T>
HWY_INLINE void set_vector(T* vectors, std::size_t index, Vec<T> value) {
  hn::Store(value, Tag<T>(), vectors + index * lanes<T>);
}

// Without kMoving no tangent is stored, so the compiler drops their arithmetic.
template <bool kMoving, typename T>
HWY_INLINE Moving<T> get(Lanes<T> array, std::size_t index) {
  return {vector_at(array.value, index),
          kMoving ? vector_at(array.tangent, index) : hn::Zero(Tag<T>())};
}

template <bool kMoving, typename T>
HWY_INLINE void put(Lanes<T> array, std::size_t index, Moving<T> number) {
  set_vector(array.value, index, number.value);
  if (kMoving) set_vector(array.tangent, index, number.tangent);
}

template <typename T>
HWY_INLINE Moving<T> fixed(T value) {
  return {hn::Set(Tag<T>(), value), hn::Zero(Tag<T>())};
}

template <typename T>
HWY_INLINE Moving<T> times(Moving<T> a, Moving<T> b) {
  return {hn::Mul(a.value, b.value), hn::MulAdd(a.value, b.tangent, hn::Mul(a.tangent, b.value))};
}

template <typename T>
HWY_INLINE Moving<T> times(Moving<T> a, T factor) {
  const Vec<T> b = hn::Set(Tag<T>(), factor);
  return {hn::Mul(a.value, b), hn::Mul(a.tangent, b)};
}

template <typename T>
HWY_INLINE Moving<T> times_minus(Moving<T> a, Moving<T> b, Moving<T> c) {
  return {hn::MulSub(a.value, b.value, c.value),
          hn::MulAdd(a.value, b.tangent, hn::MulSub(a.tangent, b.value, c.tangent))};
}

template <typename T>
HWY_INLINE Moving<T> times_plus(Moving<T> a, Moving<T> b, Moving<T> c) {
  return {hn::MulAdd(a.value, b.value, c.value),
          hn::MulAdd(a.value, b.tangent, hn::MulAdd(a.tangent, b.value, c.tangent))};
}

template <bool kMoving, typename T>
HWY_INLINE void accumulate(Lanes<T> array, std::size_t index, Moving<T> a, Moving<T> b) {
  put<kMoving>(array, index, times_plus(a, b, get<kMoving>(array, index)));
}

// Takes `count` vectors from the scratch space, and as many for their tangents.
template <bool kMoving, typename T>
HWY_INLINE Lanes<T> take_lanes(T*& scratch, std::size_t count) {
  const Lanes<T> taken{scratch, scratch + count * lanes<T>};
  scratch += (kMoving ? 2 : 1) * count * lanes<T>;
  return taken;
}

template <bool kMoving, typename T>
HWY_INLINE Lanes<T> take_zeros(T*& scratch, std::size_t count) {
  const Lanes<T> taken = take_lanes<kMoving>(scratch, count);
  std::fill(taken.value, scratch, T{0});
  return taken;
}

template <bool kMoving, typename T>
HWY_INLINE void run_program(const ProductProgram<T>& program, Lanes<T> values) {
  const auto* term = program.terms.data();
  const auto* const terms = term;
  const std::uint32_t* end = program.starts.data() + 1;
  for (std::size_t i = program.inputs, size = program.size(); i < size; ++i, ++end) {
    Moving<T> sum = fixed<T>(0);
    for (; term < terms + *end; ++term) {
      sum = times_plus(times(get<kMoving>(values, term->first), term->factor),
                       get<kMoving>(values, term->second), sum);
    }
    put<kMoving>(values, i, sum);
  }
}

template <bool kMoving, typename T>
HWY_INLINE void run_program_back(const ProductProgram<T>& program, Lanes<T> values, Lanes<T> grad) {
  const auto* const terms = program.terms.data();
  const std::uint32_t* const starts = program.starts.data();
  for (std::size_t i = program.starts.size() - 1, inputs = program.inputs; i-- > 0;) {
    const Moving<T> by_sum = get<kMoving>(grad, inputs + i);
    for (const auto *term = terms + starts[i], *end = terms + starts[i + 1]; term < end; ++term) {
      const auto [first, second, factor] = *term;
      const Moving<T> by_product = times(by_sum, factor);
      accumulate<kMoving>(grad, first, by_product, get<kMoving>(values, second));
      accumulate<kMoving>(grad, second, by_product, get<kMoving>(values, first));
    }
  }
}

// Sets or adds out[c] = Σ_k in[k] · table[k][c], for whole groups of columns.
template <bool kAdds, typename T>
HWY_NOINLINE void contract(const T* in, std::size_t depth, const T* table, std::size_t columns,
                           T* out) {
  const Tag<T> d;
  for (std::size_t first = 0; first < columns; first += column_group) {
    Vec<T> sums[column_group];
    DPSINTER_UNROLL
    for (std::size_t c = 0; c < column_group; ++c)
      sums[c] = kAdds ? vector_at(out, first + c) : hn::Zero(d);
    const T* row = table + first;
    for (std::size_t k = 0; k < depth; ++k, row += columns) {
      const Vec<T> factor = vector_at(in, k);
      DPSINTER_UNROLL
      for (std::size_t c = 0; c < column_group; ++c)
        sums[c] = hn::MulAdd(factor, hn::Set(d, row[c]), sums[c]);
    }
    DPSINTER_UNROLL
    for (std::size_t c = 0; c < column_group; ++c) set_vector(out, first + c, sums[c]);
  }
}

template <typename T>
constexpr T root_3 = std::numbers::sqrt3_v<T>;

template <typename T>
struct SlotGeometry {
  Moving<T> t;
  Moving<T> envelope;
  Vec<T> envelope_slope;
  Vec<T> inverse_r;
};

// Also sets the harmonics.
template <bool kMoving, typename T>
HWY_INLINE SlotGeometry<T> slot_geometry(const Dpa4cShape<T>& shape, const Shell<T>& shell,
                                         std::size_t slot, Lanes<T> harmonics) {
  const Tag<T> d;
  const Vec<T> one = hn::Set(d, 1);
  const Lanes<T> offsets{shell.offsets, shell.vectors};
  Moving<T> square = fixed<T>(0);
  for (std::size_t i = 3 * slot; i < 3 * slot + 3; ++i)
    square = times_plus(get<kMoving>(offsets, i), get<kMoving>(offsets, i), square);
  const Vec<T> r = hn::Sqrt(square.value);
  const Vec<T> inverse_r = hn::Div(one, r);
  const Vec<T> r_change = hn::Mul(square.tangent, hn::Mul(inverse_r, hn::Set(d, 0.5)));
  const Moving<T> inverse{inverse_r, hn::Neg(hn::Mul(r_change, hn::Mul(inverse_r, inverse_r)))};
  put<kMoving>(harmonics, 0, fixed<T>(1));
  Moving<T> unit[3];
  DPSINTER_UNROLL
  for (std::size_t a = 0; a < 3; ++a) {
    unit[a] = times(get<kMoving>(offsets, 3 * slot + a), inverse);
    put<kMoving>(harmonics, 1 + a, unit[a]);
  }
  const Moving<T> scaled_x = times(unit[0], root_3<T>);
  const Moving<T> scaled_y = times(unit[1], root_3<T>);
  put<kMoving>(harmonics, 4, times(scaled_x, unit[1]));
  put<kMoving>(harmonics, 5, times(scaled_y, unit[2]));
  put<kMoving>(harmonics, 6, times_plus(times(unit[2], T{1.5}), unit[2], fixed<T>(-0.5)));
  put<kMoving>(harmonics, 7, times(scaled_x, unit[2]));
  put<kMoving>(harmonics, 8,
               times(times_minus(scaled_x, unit[0], times(scaled_y, unit[1])), T{0.5}));
  run_program<kMoving>(shape.harmonics, harmonics);

  const Vec<T> x = hn::Min(hn::Mul(r, hn::Set(d, 1 / shape.rcut)), one);
  const Vec<T> rest = hn::Sub(one, x);
  const Vec<T> cube = hn::Mul(rest, hn::Mul(rest, rest));
  Vec<T> series = hn::Set(d, 35);
  for (const int coefficient : {20, 10, 4, 1})
    series = hn::MulAdd(series, x, hn::Set(d, static_cast<T>(coefficient)));
  const Vec<T> slope =
      hn::Mul(hn::Mul(hn::Mul(x, x), hn::Mul(x, x)), hn::Mul(cube, hn::Set(d, -280 / shape.rcut)));
  const Vec<T> scale = hn::Set(d, shell.series->scale);
  const Vec<T> t = hn::Mul(hn::Sub(r, hn::Set(d, shell.series->middle)), scale);
  // An empty slot lies far outside the series, where its terms would overflow.
  const auto is_edge = hn::Lt(x, one);
  return {{hn::IfThenElseZero(is_edge, t), hn::Mul(r_change, scale)},
          {hn::Mul(hn::Mul(cube, rest), series), hn::Mul(slope, r_change)},
          slope,
          inverse_r};
}

// Sets T_k(t), and adds `weight` times each to `sums`, for an even number of terms. Each step of
// the recurrence waits for the one before, so the even and the odd terms have their own, in steps
// of 2.
template <bool kMoving, typename T>
HWY_INLINE void add_terms_of(Moving<T> t, Moving<T> weight, std::size_t order, Lanes<T> terms,
                             Lanes<T> sums) {
  const Moving<T> second = times_minus(times(t, T{2}), t, fixed<T>(1));
  const Moving<T> twice = times(second, T{2});
  Moving<T> term[2] = {fixed<T>(1), t};
  Moving<T> before[2] = {second, t};  // T₋ₖ equals Tₖ.
  for (std::size_t k = 0; k < order; k += 2) {
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < 2; ++i) {
      put<kMoving>(terms, k + i, term[i]);
      accumulate<kMoving>(sums, k + i, weight, term[i]);
      const Moving<T> next = times_minus(twice, term[i], before[i]);
      before[i] = term[i];
      term[i] = next;
    }
  }
}

template <bool kMoving, typename T>
void add_shell_with(const Dpa4cShape<T>& shape, const Shell<T>& shell, Lanes<T> values,
                    T* scratch) {
  const ShellSeries<T>& series = *shell.series;
  const std::size_t width = shape.widths[1];
  const Lanes<T> sums = take_zeros<kMoving>(scratch, series.order + 1);
  const Lanes<T> terms = take_lanes<kMoving>(scratch, series.order + 1);
  const Lanes<T> harmonics = take_lanes<kMoving>(scratch, shape.widths.size());
  for (std::size_t slot = 0; slot < shell.slots; ++slot) {
    const SlotGeometry<T> geometry = slot_geometry<kMoving>(shape, shell, slot, harmonics);
    add_terms_of<kMoving>(geometry.t, geometry.envelope, series.order, terms, sums);
    T* angular = shell.angular + slot * 2 * width * lanes<T>;
    if (kMoving) {
      const Vec<T> r_change = hn::Div(geometry.t.tangent, hn::Set(Tag<T>(), series.scale));
      for (std::size_t c = 0; c < width; ++c)
        set_vector(scratch, c, hn::Mul(vector_at(angular, width + c), r_change));
    } else {
      contract<false>(terms.value, series.order, series.angular.data(), 2 * width, angular);
    }
    const Moving<T> square = times(geometry.envelope, geometry.envelope);
    accumulate<kMoving>(values, centre_value::masses, geometry.envelope, geometry.envelope);
    accumulate<kMoving>(values, centre_value::masses + 1, square, square);
    std::size_t moment = centre_value::moments + shape.channels;
    for (std::size_t h = 1; h < shape.widths.size(); ++h) {
      const Moving<T> weight = times(square, get<kMoving>(harmonics, h));
      DPSINTER_UNROLL_BY_4
      for (std::size_t c = 0, count = shape.widths[h]; c < count; ++c)
        accumulate<kMoving>(values, moment++, weight, get<kMoving, T>({angular, scratch}, c));
    }
  }
  constexpr std::size_t scalars = centre_value::moments * lanes<T>;
  contract<true>(sums.value, series.order, series.scalars.data(), shape.channels,
                 values.value + scalars);
  if (!kMoving) return;
  contract<true>(sums.tangent, series.order, series.scalars.data(), shape.channels,
                 values.tangent + scalars);
}

template <typename T>
void add_shell(const Dpa4cShape<T>& shape, const Shell<T>& shell, Lanes<T> values, T* scratch) {
  if (values.tangent != nullptr) return add_shell_with<true>(shape, shell, values, scratch);
  add_shell_with<false>(shape, shell, values, scratch);
}

template <bool kMoving, typename T>
void invariants_with(const Dpa4cShape<T>& shape, Lanes<T> values) {
  const Tag<T> d;
  for (std::size_t i = 0; i < 2; ++i) {
    const Moving<T> mass = get<kMoving>(values, centre_value::masses + i);
    const Vec<T> root = hn::Sqrt(hn::Add(mass.value, hn::Set(d, shape.mass_floor)));
    const Vec<T> inverse = hn::Div(hn::Set(d, 1), root);
    const Vec<T> change = hn::Mul(mass.tangent, hn::Mul(inverse, hn::Set(d, 0.5)));
    put<kMoving, T>(values, centre_value::roots + i, {root, change});
    put<kMoving, T>(values, centre_value::inverses + i,
                    {inverse, hn::Neg(hn::Mul(change, hn::Mul(inverse, inverse)))});
  }
  run_program<kMoving>(shape.invariants, values);
}

template <typename T>
void invariants(const Dpa4cShape<T>& shape, Lanes<T> values) {
  if (values.tangent != nullptr) return invariants_with<true>(shape, values);
  invariants_with<false>(shape, values);
}

// No weight lies behind the masses, so their gradient needs no tangent.
template <typename T>
void invariants_back(const Dpa4cShape<T>& shape, Lanes<T> values, Lanes<T> grad) {
  if (values.tangent != nullptr) return run_program_back<true>(shape.invariants, values, grad);
  run_program_back<false>(shape.invariants, values, grad);
  for (std::size_t i = 0; i < 2; ++i) {
    const Vec<T> inverse = vector_at(values.value, centre_value::inverses + i);
    const Vec<T> by_root =
        hn::NegMulAdd(hn::Mul(inverse, inverse), vector_at(grad.value, centre_value::inverses + i),
                      vector_at(grad.value, centre_value::roots + i));
    set_vector(grad.value, centre_value::masses + i,
               hn::Mul(by_root, hn::Mul(inverse, hn::Set(Tag<T>(), 0.5))));
  }
}

// Returns a series of vectors and its slope by t, with Clenshaw's rule for the even terms and for
// the odd. The series must have zeros up to an even number of terms.
template <typename T>
HWY_INLINE Moving<T> sum_series(const T* coefficients, std::size_t order, Vec<T> at) {
  const Moving<T> t{at, hn::Set(Tag<T>(), 1)};
  const Moving<T> second = times_minus(times(t, T{2}), t, fixed<T>(1));
  const Moving<T> twice = times(second, T{2});
  Moving<T> sum[2] = {fixed<T>(0), fixed<T>(0)};
  Moving<T> before[2] = {fixed<T>(0), fixed<T>(0)};
  for (std::size_t k = round_up(order, 2); k > 0; k -= 2) {
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < 2; ++i) {
      const Vec<T> rest = hn::Sub(vector_at(coefficients, k - 2 + i), before[i].value);
      const Vec<T> turn = hn::MulSub(twice.tangent, sum[i].value, before[i].tangent);
      before[i] = sum[i];
      sum[i] = {hn::MulAdd(twice.value, before[i].value, rest),
                hn::MulAdd(twice.value, before[i].tangent, turn)};
    }
  }
  const Moving<T> odd{hn::Sub(sum[1].value, before[1].value),
                      hn::Sub(sum[1].tangent, before[1].tangent)};
  return times_minus(t, odd, times_minus(second, before[0], sum[0]));
}

// Returns one axis of the gradient by the direction, from that by the harmonics up to degree 2.
template <typename T>
HWY_INLINE Vec<T> by_direction(const T* harmonics, const T* by, std::size_t axis) {
  // For each axis, these are the harmonics that are its products with x, y and z.
  constexpr std::size_t partners[3][3] = {{8, 4, 7}, {4, 8, 5}, {7, 5, 6}};
  constexpr T of_squares[3] = {root_3<T>, -root_3<T>, 3};
  Vec<T> sum = vector_at(by, 1 + axis);
  DPSINTER_UNROLL
  for (std::size_t a = 0; a < 3; ++a) {
    const Vec<T> factor = hn::Set(Tag<T>(), a == axis ? of_squares[a] : root_3<T>);
    sum = hn::MulAdd(hn::Mul(factor, vector_at(harmonics, 1 + a)), vector_at(by, partners[axis][a]),
                     sum);
  }
  return sum;
}

template <typename T>
void shell_back(const Dpa4cShape<T>& shape, const Shell<T>& shell, T* grad, T* scratch) {
  const Tag<T> d;
  const ShellSeries<T>& series = *shell.series;
  const std::size_t width = shape.widths[1];
  const std::size_t padded = round_up(series.order, column_group);
  T* by_sums = take_lanes<false>(scratch, padded).value;
  const Lanes<T> harmonics = take_lanes<false>(scratch, shape.widths.size());
  const Lanes<T> by_harmonics = take_zeros<false>(scratch, shape.widths.size());
  contract<false>(grad + centre_value::moments * lanes<T>, shape.channels, series.transposed.data(),
                  padded, by_sums);
  for (std::size_t slot = 0; slot < shell.slots; ++slot) {
    const SlotGeometry<T> geometry = slot_geometry<false>(shape, shell, slot, harmonics);
    const Moving<T> scalar = sum_series<T>(by_sums, series.order, geometry.t.value);
    const Vec<T> envelope = geometry.envelope.value;
    const Vec<T> square = hn::Mul(envelope, envelope);
    const T* angular = shell.angular + slot * 2 * width * lanes<T>;
    Vec<T> by_square =
        hn::MulAdd(hn::Add(square, square), vector_at(grad, centre_value::masses + 1),
                   vector_at(grad, centre_value::masses));
    Vec<T> angular_slope = hn::Zero(d);
    std::size_t moment = centre_value::moments + shape.channels;
    for (std::size_t h = 1; h < shape.widths.size(); ++h) {
      Vec<T> value = hn::Zero(d);
      Vec<T> slope = hn::Zero(d);
      DPSINTER_UNROLL_BY_4
      for (std::size_t c = 0, count = shape.widths[h]; c < count; ++c, ++moment) {
        value = hn::MulAdd(vector_at(grad, moment), vector_at(angular, c), value);
        slope = hn::MulAdd(vector_at(grad, moment), vector_at(angular, width + c), slope);
      }
      by_square = hn::MulAdd(vector_at(harmonics.value, h), value, by_square);
      angular_slope = hn::MulAdd(vector_at(harmonics.value, h), slope, angular_slope);
      set_vector(by_harmonics.value, h, hn::Mul(square, value));
    }
    run_program_back<false>(shape.harmonics, harmonics, by_harmonics);
    const Vec<T> by_envelope = hn::MulAdd(hn::Add(envelope, envelope), by_square, scalar.value);
    Vec<T> along = hn::Mul(hn::Mul(envelope, hn::Set(d, series.scale)), scalar.tangent);
    along =
        hn::MulAdd(geometry.envelope_slope, by_envelope, hn::MulAdd(square, angular_slope, along));
    Vec<T> across[3];
    DPSINTER_UNROLL
    for (std::size_t a = 0; a < 3; ++a) {
      across[a] = hn::Mul(by_direction(harmonics.value, by_harmonics.value, a), geometry.inverse_r);
      along = hn::NegMulAdd(across[a], vector_at(harmonics.value, 1 + a), along);
    }
    for (std::size_t a = 0; a < 3; ++a) {
      set_vector(shell.vectors, 3 * slot + a,
                 hn::MulAdd(along, vector_at(harmonics.value, 1 + a), across[a]));
    }
  }
}

template <typename T>
void shell_gradient(const Dpa4cShape<T>& shape, const Shell<T>& shell, Lanes<T> grad, T* scratch,
                    double* out) {
  const std::size_t order = shell.series->order;
  const std::size_t width = shape.widths[1];
  const Lanes<T> sums = take_zeros<true>(scratch, order + 1);
  const Lanes<T> terms = take_lanes<true>(scratch, order + 1);
  const Lanes<T> harmonics = take_lanes<true>(scratch, shape.widths.size());
  T* angular = take_zeros<false>(scratch, order * width).value;
  for (std::size_t slot = 0; slot < shell.slots; ++slot) {
    const SlotGeometry<T> geometry = slot_geometry<true>(shape, shell, slot, harmonics);
    add_terms_of<true>(geometry.t, geometry.envelope, order, terms, sums);
    const Moving<T> square = times(geometry.envelope, geometry.envelope);
    for (std::size_t c = 0; c < width; ++c) {
      Moving<T> by_amplitude = fixed<T>(0);
      std::size_t moment = centre_value::moments + shape.channels + c;
      for (std::size_t h = 1; h < shape.widths.size() && c < shape.widths[h]; ++h) {
        by_amplitude = times_plus(get<true>(harmonics, h), get<true>(grad, moment), by_amplitude);
        moment += shape.widths[h];
      }
      by_amplitude = times(by_amplitude, square);
      for (std::size_t k = 0, i = c * order; k < order; ++k, ++i) {
        const Moving<T> sum{by_amplitude.value, vector_at(angular, i)};
        set_vector(angular, i, times_plus(by_amplitude, get<true>(terms, k), sum).tangent);
      }
    }
  }
  for (std::size_t k = 0; k < order; ++k) {
    for (std::size_t c = 0; c < shape.channels; ++c) {
      Vec<T> sum = times(get<true>(sums, k), get<true>(grad, centre_value::moments + c)).tangent;
      if (c < width) sum = hn::Add(sum, vector_at(angular, c * order + k));
      out[k * shape.channels + c] += sum_of<T>(sum);
    }
  }
}

template <typename T>
void lanes_to_rows(const T* vectors, std::size_t count, std::size_t rows, T* out,
                   std::size_t stride) {
  for (std::size_t first = 0; first < count; first += lanes<T>) {
    Vec<T> square[lanes<T>];
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < lanes<T>; ++i)
      square[i] = first + i < count ? vector_at(vectors, first + i) : hn::Zero(Tag<T>());
    transpose_square<T>(square);
    for (std::size_t i = 0; i < rows; ++i)
      hn::StoreU(square[i], Tag<T>(), out + i * stride + first);
  }
}

template <typename T>
void rows_to_lanes(const T* in, std::size_t stride, std::size_t rows, std::size_t count,
                   T* vectors) {
  for (std::size_t first = 0; first < count; first += lanes<T>) {
    Vec<T> square[lanes<T>];
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < lanes<T>; ++i)
      square[i] = i < rows ? hn::LoadU(Tag<T>(), in + i * stride + first) : hn::Zero(Tag<T>());
    transpose_square<T>(square);
    for (std::size_t i = 0; i < std::min(lanes<T>, count - first); ++i)
      set_vector(vectors, first + i, square[i]);
  }
}

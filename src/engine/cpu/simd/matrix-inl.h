// The matrix product. Included by kernels.cpp once for each instruction set.

// A tile of c is this many rows by two vectors, and stays in registers: there are 16 up to AVX2,
// and 32 in AVX-512 and NEON.
constexpr std::size_t tile_rows = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 8 : 6;

// The slice of a panel of b that all the tiles below it share. It stays in the first-level cache.
constexpr std::size_t slice_bytes = 16384;
template <typename T>
constexpr std::size_t deepest_slice = std::min<std::size_t>(slice_bytes /
                                                                (2 * lanes<T> * sizeof(T)),
                                                            256);

// While it runs, a tile prefetches this many bytes of the next slice for each step of the depth, so
// that the tiles of a whole batch fetch all of it.
template <typename T>
constexpr std::size_t fetch_step =
    (2 * lanes<T> * sizeof(T) * tile_rows + batch_rows - 1) / batch_rows;

// The part of `a` from its element [row][k] on.
template <Layout kLayout, typename T>
HWY_INLINE Rows<T> from(Rows<T> a, std::size_t row, std::size_t k) {
  if constexpr (kLayout != Layout::plain) return a.from_row(k).from_column(row);
  return a.from_row(row).from_column(k);
}

template <typename T>
constexpr bool has_pair_kernel = HWY_TARGET == HWY_AVX3 && sizeof(T) == 4;

template <typename T>
bool multiplies_pairs() {
#if HWY_TARGET == HWY_AVX3
  return has_pair_kernel<T> && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

// Highway 1.0 has no target with the dot product of bfloat16, hence the assembly.
template <Layout kLayout, typename V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kLayout == Layout::transposed_pairs) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }
#endif
  return hn::MulAdd(a, b, sum);
}

template <typename T>
void pair_up([[maybe_unused]] const T* first, [[maybe_unused]] const T* second,
             [[maybe_unused]] std::size_t count, [[maybe_unused]] T* pairs) {
  if constexpr (has_pair_kernel<T>) {
    const Tag<T> d;
    const hn::RebindToUnsigned<Tag<T>> bits;
    const auto rounded = [&](const T* values) {
      return hn::Add(hn::BitCast(bits, hn::LoadU(d, values)), hn::Set(bits, 0x8000));
    };
    for (std::size_t i = 0; i < count; i += lanes<T>) {
      const auto high = hn::And(rounded(second + i), hn::Set(bits, 0xffff0000));
      hn::StoreU(hn::BitCast(d, hn::Or(high, hn::ShiftRight<16>(rounded(first + i)))), d,
                 pairs + i);
    }
  }
}

template <typename T>
struct Tile {
  Rows<T> a;
  const T* b;
  Rows<T> c;
  std::size_t depth;
  bool accumulate;
  const char* fetch;
};

template <typename T, std::size_t kRows, std::size_t kVectors, Layout kLayout>
HWY_INLINE void multiply_tile(const Tile<T>& tile) {
  const Tag<T> d;
  Vec<T> sum[kRows][kVectors];
  const T* a[kRows];
  DPSINTER_UNROLL
  for (std::size_t row = 0; row < kRows; ++row) {
    a[row] = from<kLayout>(tile.a, row, 0).data;
    DPSINTER_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) sum[row][v] = hn::Zero(d);
  }
  // Unrolling this by hand makes GCC spill the sums.
  const std::size_t step = from<kLayout>(tile.a, 0, 1).data - tile.a.data;
  const T* b = tile.b;
  const char* fetch = tile.fetch;
  DPSINTER_UNROLL_BY_4
  for (std::size_t k = 0, depth = tile.depth; k < depth; ++k) {
    // A short tile may be the only one, as for the few atoms that need a guard's original.
    __builtin_prefetch(fetch + k * (kRows < tile_rows ? 2 * lanes<T> * sizeof(T) : fetch_step<T>));
    Vec<T> column[kVectors];
    DPSINTER_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) column[v] = hn::Load(d, b + (2 * k + v) * lanes<T>);
    DPSINTER_UNROLL
    for (std::size_t row = 0; row < kRows; ++row) {
      const Vec<T> factor = hn::Set(d, a[row][k * step]);
      DPSINTER_UNROLL
      for (std::size_t v = 0; v < kVectors; ++v)
        sum[row][v] = multiply_add<kLayout>(factor, column[v], sum[row][v]);
    }
  }

  const Rows<T> c = tile.c;
  const bool accumulate = tile.accumulate;
  DPSINTER_UNROLL
  for (std::size_t row = 0; row < kRows; ++row) {
    DPSINTER_UNROLL
    for (std::size_t v = 0; v < kVectors; ++v) {
      T* out = c[row] + v * lanes<T>;
      hn::StoreU(accumulate ? hn::Add(sum[row][v], hn::LoadU(d, out)) : sum[row][v], d, out);
    }
  }
}

// All `rows` rows under one slice of b: whole tiles, and then one that is shorter.
template <typename T, std::size_t kRows, std::size_t kVectors, Layout kLayout>
HWY_NOINLINE void multiply_slice(Tile<T> tile, std::size_t rows) {
  for (; rows >= kRows; rows -= kRows) {
    multiply_tile<T, kRows, kVectors, kLayout>(tile);
    tile.a = from<kLayout>(tile.a, kRows, 0);
    tile.c = tile.c.from_row(kRows);
    tile.fetch += tile.depth * fetch_step<T>;
  }
  if constexpr (kRows > 1) {
    if (rows > 0) multiply_slice<T, kRows - 1, kVectors, kLayout>(tile, rows);
  }
}

#if HWY_MAX_BYTES > 16
// A shallower panel does not repay the weaving of its weights.
constexpr std::size_t least_thin_depth = 16;

// Returns the lower halves of two vectors, in the even and the odd lanes.
HWY_INLINE Vec<float> weave(Vec<float> even, Vec<float> odd) {
  const Tag<float> d;
  static constexpr auto order = [] {
    std::array<std::int32_t, lanes<float>> from{};
    for (std::size_t i = 0; i < from.size(); ++i)
      from[i] = static_cast<std::int32_t>(i / 2 + i % 2 * from.size() / 2);
    return from;
  }();
  return hn::TableLookupLanes(hn::ConcatLowerLower(d, odd, even),
                              hn::SetTableIndices(d, order.data()));
}

// A panel of at most half a vector, such as the factor of a layer of low rank, would leave half of
// the lanes idle. So two steps of the depth share a vector, in its even and its odd lanes. The last
// tile repeats its last row, so that a row's result does not depend on its place.
HWY_NOINLINE void multiply_thin(const Tile<float> tile, std::size_t rows) {
  const Tag<float> d;
  const std::size_t pairs = tile.depth / 2;
  const auto weights = [&](std::size_t k) HWY_ATTR {
    return k < tile.depth ? hn::Load(d, tile.b + 2 * k * lanes<float>) : hn::Zero(d);
  };
  Vec<float> woven[deepest_slice<float> / 2 + 1];
  for (std::size_t k = 0; k <= pairs; ++k) woven[k] = weave(weights(2 * k), weights(2 * k + 1));

  for (std::size_t first = 0; first < rows; first += tile_rows) {
    const float* a[tile_rows];
    Vec<float> sum[tile_rows];
    DPSINTER_UNROLL
    for (std::size_t row = 0; row < tile_rows; ++row) {
      a[row] = tile.a[std::min(first + row, rows - 1)];
      // These weights are zero if the depth is even.
      sum[row] = hn::Mul(hn::Set(d, a[row][tile.depth - 1]), woven[pairs]);
    }
    DPSINTER_UNROLL_BY_4
    for (std::size_t k = 0; k < pairs; ++k) {
      DPSINTER_UNROLL
      for (std::size_t row = 0; row < tile_rows; ++row) {
        double pair = 0;
        std::memcpy(&pair, a[row] + 2 * k, sizeof pair);
        sum[row] = hn::MulAdd(hn::BitCast(d, hn::Set(Tag<double>(), pair)), woven[k], sum[row]);
      }
    }
    DPSINTER_UNROLL
    for (std::size_t row = 0; row < tile_rows; ++row) {
      if (first + row >= rows) return;
      const Vec<float> total =
          hn::ConcatEven(d, hn::Zero(d), hn::Add(sum[row], hn::DupOdd(sum[row])));
      float* out = tile.c[first + row];
      hn::StoreU(tile.accumulate ? hn::Add(total, hn::LoadU(d, out)) : total, d, out);
    }
  }
}
#endif

template <typename T, Layout kLayout>
HWY_INLINE void multiply_panel(const Tile<T>& tile, std::size_t rows, std::size_t columns) {
  if (columns > lanes<T>) return multiply_slice<T, tile_rows, 2, kLayout>(tile, rows);
#if HWY_MAX_BYTES > 16
  if constexpr (sizeof(T) == 4 && kLayout == Layout::plain) {
    if (columns <= lanes<T> / 2 && tile.depth >= least_thin_depth) return multiply_thin(tile, rows);
  }
#endif
  multiply_slice<T, tile_rows, 1, kLayout>(tile, rows);
}

// The rows from `begin` to `end` of the panel that starts at `column`.
template <typename Stored>
HWY_NOINLINE void widen_as(const Narrow& b, const char* codes, std::size_t column,
                           std::size_t begin, std::size_t end, float* out) {
  const Tag<float> d;
  const hn::Rebind<Stored, Tag<float>> narrow;
  const auto* in = reinterpret_cast<const Stored*>(codes);
  for (std::size_t k = begin; k < end; ++k) {
    for (std::size_t i = column; i < column + 2 * lanes<float>; i += lanes<float>) {
      if constexpr (sizeof(Stored) == 1) {
        const hn::RebindToSigned<Tag<float>> whole;
        const Vec<float> code = hn::ConvertTo(d, hn::PromoteTo(whole, hn::LoadU(narrow, in)));
        const auto of = [&](const float* grid) {
          return b.by_row ? hn::Set(d, grid[k]) : hn::LoadU(d, grid + i);
        };
        hn::Store(hn::Mul(hn::Sub(code, of(b.zero_point)), of(b.scale)), d, out);
      } else {
        hn::Store(hn::PromoteTo(d, hn::LoadU(narrow, in)), d, out);
      }
      in += lanes<float>;
      out += lanes<float>;
    }
  }
}

HWY_INLINE auto widener(DType dtype) {
  if (dtype == DType::int8) return widen_as<std::int8_t>;
  return dtype == DType::float16 ? widen_as<hwy::float16_t> : widen_as<hwy::bfloat16_t>;
}

template <typename T, Layout kLayout>
void multiply_with(const Product<T>& p) {
  constexpr std::size_t width = 2 * lanes<T>;
  constexpr std::size_t deepest = deepest_slice<T>;
  const std::size_t slices = (p.depth + deepest - 1) / deepest;
  const bool narrow = p.narrow.codes != nullptr;
  const char* stored = narrow ? p.narrow.codes : reinterpret_cast<const char*>(p.b);
  const std::size_t size = narrow ? size_of(p.narrow.dtype) : sizeof(T);
  [[maybe_unused]] HWY_ALIGN T widened[deepest * width];
  for (std::size_t slice = 0; slice < slices; ++slice) {
    const std::size_t begin = p.depth * slice / slices;
    const std::size_t end = p.depth * (slice + 1) / slices;
    for (std::size_t column = 0; column < p.columns; column += width) {
      const char* b = stored + (column * p.b_depth + begin * width) * size;
      const char* next =
          column + width < p.columns ? b + width * p.b_depth * size : stored + end * width * size;
      const T* weights = reinterpret_cast<const T*>(b);
      if constexpr (sizeof(T) == 4) {
        if (narrow) {
          widener(p.narrow.dtype)(p.narrow, b, column, begin, end, widened);
          weights = widened;
        }
      }
      const Tile<T> tile{from<kLayout>(p.a, 0, begin), weights,
                         p.c.from_column(column),      end - begin,
                         p.accumulate || slice > 0,    next};
      multiply_panel<T, kLayout>(tile, p.rows, p.columns - column);
    }
  }
}

template <typename T>
void multiply(const Product<T>& product) {
  if (product.layout == Layout::plain) return multiply_with<T, Layout::plain>(product);
  if constexpr (has_pair_kernel<T>) {
    if (product.layout == Layout::transposed_pairs)
      return multiply_with<T, Layout::transposed_pairs>(product);
  }
  multiply_with<T, Layout::transposed>(product);
}

// A net's last layer adds terms of both signs to a small sum, so it works in float64.
template <typename T>
void wide_dots(Rows<T> x, std::size_t rows, const double* weights, std::size_t width, double* out,
               std::size_t stride) {
  const Tag<double> d;
  const hn::Rebind<T, Tag<double>> narrow;
  for (std::size_t row = 0; row < rows; ++row) {
    Vec<double> sum[2] = {hn::Zero(d), hn::Zero(d)};
    for (std::size_t first = 0; first < width; first += 2 * lanes<double>) {
      DPSINTER_UNROLL
      for (std::size_t half = 0; half < 2; ++half) {
        const std::size_t i = first + half * lanes<double>;
        Vec<double> value;
        if constexpr (sizeof(T) == 4) {
          value = hn::PromoteTo(d, hn::LoadU(narrow, x[row] + i));
        } else {
          value = hn::LoadU(narrow, x[row] + i);
        }
        if (i + lanes < double >> width)
          value = first_of<double>(width - std::min(i, width), value);
        sum[half] = hn::MulAdd(value, hn::LoadU(d, weights + i), sum[half]);
      }
    }
    out[row * stride] = sum_of<double>(hn::Add(sum[0], sum[1]));
  }
}

// Of a square. Each round deals the even lanes of all rows into the first half of them.
template <typename T>
HWY_INLINE void transpose_square([[maybe_unused]] Vec<T>* rows) {
#if HWY_TARGET != HWY_SCALAR
  const Tag<T> d;
  DPSINTER_UNROLL
  for (std::size_t round = 1; round < lanes<T>; round *= 2) {
    Vec<T> dealt[lanes<T>];
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < lanes<T> / 2; ++i) {
      dealt[i] = hn::ConcatEven(d, rows[2 * i + 1], rows[2 * i]);
      dealt[i + lanes<T> / 2] = hn::ConcatOdd(d, rows[2 * i + 1], rows[2 * i]);
    }
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < lanes<T>; ++i) rows[i] = dealt[i];
  }
#endif
}

// Columns past `columns` are zeros. It reads the source in order, in whole vectors.
template <typename T>
void pack(Rows<T> source, std::size_t depth, std::size_t columns, bool transpose, T* b) {
  const Tag<T> d;
  constexpr std::size_t width = 2 * lanes<T>;
  const auto place = [&](std::size_t k, std::size_t first) {
    return b + first / width * width * depth + k * width + first % width;
  };
  for (std::size_t k = 0; k < depth && !transpose; ++k) {
    for (std::size_t first = 0; first < columns; first += lanes<T>)
      hn::Store(first_of<T>(columns - first, hn::LoadU(d, source[k] + first)), d, place(k, first));
  }
  for (std::size_t first = 0; first < columns && transpose; first += lanes<T>) {
    for (std::size_t k = 0; k < depth; k += lanes<T>) {
      Vec<T> square[lanes<T>];
      DPSINTER_UNROLL
      for (std::size_t i = 0; i < lanes<T>; ++i)
        square[i] = first + i < columns ? hn::LoadU(d, source[first + i] + k) : hn::Zero(d);
      transpose_square<T>(square);
      DPSINTER_UNROLL
      for (std::size_t i = 0; i < lanes<T>; ++i) {
        if (k + i < depth) hn::Store(square[i], d, place(k + i, first));
      }
    }
  }
}

template <typename T>
double saturate(std::size_t rounds, T* sink) {
  constexpr std::size_t chains = 2 * tile_rows;
  const Tag<T> d;
  const Vec<T> factor = hn::Set(d, sink[0]);
  const Vec<T> term = hn::Set(d, sink[1]);
  Vec<T> sum[chains];
  DPSINTER_UNROLL
  for (std::size_t chain = 0; chain < chains; ++chain)
    sum[chain] = hn::Set(d, static_cast<T>(chain));
  for (std::size_t round = 0; round < rounds; ++round) {
    DPSINTER_UNROLL
    for (std::size_t chain = 0; chain < chains; ++chain)
      sum[chain] = hn::MulAdd(factor, sum[chain], term);
  }
  DPSINTER_UNROLL
  for (std::size_t chain = 1; chain < chains; ++chain) sum[0] = hn::Add(sum[0], sum[chain]);
  sink[2] = hn::GetLane(hn::SumOfLanes(d, sum[0]));
  return 2.0 * static_cast<double>(rounds * chains * lanes<T>);
}

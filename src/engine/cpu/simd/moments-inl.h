// These kernels multiply a tile's moments by the table, and go back. kernels.cpp includes this file
// once for each instruction set.
//
// The table is stored in the moments' own layout, with f under the first weight and g under the
// other three. So the product needs no broadcast and no padding of the channels, and a table of six
// channels costs six multiply-adds for each vector of moments. The general matrix product was
// rejected here: it fills its lanes with channels, and reduced models have too few.
//
// Both kernels hold the tile's features transposed, as [channel][centre][4].

// The registers hold the sums of this many channels or pieces for each of the tile's centres.
constexpr std::size_t sums_per_centre = tile_rows == 8 ? 6 : 3;
constexpr std::size_t tile_width = 4 * tile_centres;

template <typename T>
constexpr std::size_t piece_size = 4 * quads<T>;

// Does the channels from `first` on, `kCount` at a time and then fewer.
template <typename T, std::size_t kCount>
HWY_NOINLINE void sum_channels(const MomentTable<T>& table, std::span<const CellPiece> pieces,
                               const T* moments, std::size_t first, T* transposed) {
  const Tag<T> d;
  const std::size_t cell_size = 4 * table.order;
  for (; first + kCount <= table.channels; first += kCount) {
    for (std::size_t k = 0; k < 4; k += lanes<T>) {
      const T* coefficients = table.pieces + first * piece_size<T> + k;
      Vec<T> sum[kCount][tile_centres];
      DPSINTER_UNROLL
      for (std::size_t m = 0; m < kCount; ++m) {
        DPSINTER_UNROLL
        for (std::size_t row = 0; row < tile_centres; ++row) sum[m][row] = hn::Zero(d);
      }
      for (const CellPiece piece : pieces) {
        Vec<T> factor[kCount];
        DPSINTER_UNROLL
        for (std::size_t m = 0; m < kCount; ++m)
          factor[m] = hn::Load(d, coefficients + piece.in_table + m * piece_size<T>);
        DPSINTER_UNROLL
        for (std::size_t row = 0; row < tile_centres; ++row) {
          const Vec<T> moment = hn::Load(d, moments + piece.in_moments + row * cell_size + k);
          DPSINTER_UNROLL
          for (std::size_t m = 0; m < kCount; ++m)
            sum[m][row] = hn::MulAdd(factor[m], moment, sum[m][row]);
        }
      }
      DPSINTER_UNROLL
      for (std::size_t m = 0; m < kCount; ++m) {
        DPSINTER_UNROLL
        for (std::size_t row = 0; row < tile_centres; row += quads<T>)
          hn::Store(sum_quads<T>(&sum[m][row]), d,
                    transposed + (first + m) * tile_width + 4 * row + k);
      }
    }
  }
  if constexpr (kCount > 1) {
    if (first < table.channels)
      sum_channels<T, kCount - 1>(table, pieces, moments, first, transposed);
  }
}

// Calls use(i, vector) with each column of the square whose first element is at `source`.
template <typename T, typename Use>
HWY_INLINE void for_each_column(Rows<T> source, Use use) {
  Vec<T> square[lanes<T>];
  DPSINTER_UNROLL
  for (std::size_t i = 0; i < lanes<T>; ++i) square[i] = hn::Load(Tag<T>(), source[i]);
  transpose_square<T>(square);
  DPSINTER_UNROLL
  for (std::size_t i = 0; i < lanes<T>; ++i) use(i, square[i]);
}

template <typename T>
void moments_to_features(const MomentTable<T>& table, std::span<const CellPiece> pieces,
                         const T* moments, T* transposed, Rows<T> features) {
  const Tag<T> d;
  const std::size_t channels = table.channels;
  sum_channels<T, sums_per_centre>(table, pieces, moments, 0, transposed);
  for (std::size_t m = 0; m < channels; m += lanes<T>) {
    const auto used = hn::FirstN(d, channels - m);
    for (std::size_t row = 0; row < tile_width; row += lanes<T>) {
      for_each_column<T>({transposed + m * tile_width + row, tile_width},
                         [&](std::size_t i, Vec<T> column) HWY_ATTR {
                           T* sum = features[row + i] + m;
                           hn::Store(hn::Add(hn::Load(d, sum), hn::IfThenElseZero(used, column)), d,
                                     sum);
                         });
    }
  }
}

// Does the pieces `kCount` at a time, and then fewer.
template <typename T, std::size_t kCount>
HWY_NOINLINE void sum_pieces(const MomentTable<T>& table, std::span<const CellPiece> pieces,
                             const T* transposed, T* grad_moments) {
  const Tag<T> d;
  const std::size_t cell_size = 4 * table.order;
  const std::size_t channels = table.channels;
  for (; pieces.size() >= kCount; pieces = pieces.subspan(kCount)) {
    for (std::size_t k = 0; k < 4; k += lanes<T>) {
      Vec<T> sum[kCount][tile_centres];
      const T* coefficients[kCount];
      DPSINTER_UNROLL
      for (std::size_t i = 0; i < kCount; ++i) {
        coefficients[i] = table.pieces + pieces[i].in_table + k;
        DPSINTER_UNROLL
        for (std::size_t row = 0; row < tile_centres; ++row) sum[i][row] = hn::Zero(d);
      }
      for (std::size_t m = 0; m < channels; ++m) {
        Vec<T> factor[kCount];
        DPSINTER_UNROLL
        for (std::size_t i = 0; i < kCount; ++i)
          factor[i] = hn::Load(d, coefficients[i] + m * piece_size<T>);
        DPSINTER_UNROLL
        for (std::size_t row = 0; row < tile_centres; ++row) {
          const Vec<T> grad = repeat_quad(transposed + m * tile_width + 4 * row + k);
          DPSINTER_UNROLL
          for (std::size_t i = 0; i < kCount; ++i)
            sum[i][row] = hn::MulAdd(factor[i], grad, sum[i][row]);
        }
      }
      DPSINTER_UNROLL
      for (std::size_t i = 0; i < kCount; ++i) {
        T* out = grad_moments + pieces[i].in_moments + k;
        DPSINTER_UNROLL
        for (std::size_t row = 0; row < tile_centres; ++row)
          hn::Store(sum[i][row], d, out + row * cell_size);
      }
    }
  }
  if constexpr (kCount > 1) {
    if (!pieces.empty()) sum_pieces<T, kCount - 1>(table, pieces, transposed, grad_moments);
  }
}

template <typename T>
void features_to_moments(const MomentTable<T>& table, std::span<const CellPiece> pieces,
                         Rows<T> grad_features, T* transposed, T* grad_moments) {
  for (std::size_t m = 0; m < table.channels; m += lanes<T>) {
    for (std::size_t row = 0; row < tile_width; row += lanes<T>) {
      for_each_column<T>(grad_features.from_row(row).from_column(m),
                         [&](std::size_t i, Vec<T> column) HWY_ATTR {
                           hn::Store(column, Tag<T>(), transposed + (m + i) * tile_width + row);
                         });
    }
  }
  sum_pieces<T, sums_per_centre>(table, pieces, transposed, grad_moments);
}

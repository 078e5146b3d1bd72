// The element-wise parts of an attention layer. Included by kernels.cpp once for each instruction
// set. Rows of features are zero from their width to the end of that vector, and stay so.

template <typename T>
T dot(const T* a, const T* b, std::size_t width) {
  const Tag<T> d;
  Vec<T> sum = hn::Zero(d);
  for (std::size_t i = 0; i < width; i += lanes<T>)
    sum = hn::MulAdd(hn::LoadU(d, a + i), hn::LoadU(d, b + i), sum);
  return sum_of<T>(sum);
}

template <typename T>
void normalize(Rows<T> x, std::size_t rows, std::size_t width, const T* bias, T least, T* inverse) {
  for (std::size_t row = 0; row < rows; ++row) {
    blend<T>(1, x[row], 1, bias, width, x[row]);
    inverse[row] = dot(x[row], x[row], width);
  }
  if (least == 0) return;
  for (std::size_t row = 0; row < rows; ++row) {
    const T length = std::sqrt(inverse[row]);
    const T factor = 1 / std::max(length, least);
    blend<T>(factor, x[row], 0, bias, width, x[row]);
    inverse[row] = length > least ? factor : -factor;
  }
}

template <typename T>
void normalize_back(Rows<T> x, Rows<T> by, std::size_t rows, std::size_t width, const T* inverse) {
  for (std::size_t row = 0; row < rows; ++row) {
    const T along = std::max<T>(inverse[row], 0) * dot(x[row], by[row], width);
    blend<T>(std::abs(inverse[row]), by[row], -along, x[row], width, by[row]);
  }
}

template <typename T>
void layer_norm(const LayerNorm<T>& norm, Rows<T> x, std::size_t rows) {
  const Tag<T> d;
  const std::size_t width = norm.width;
  for (std::size_t row = 0; row < rows; ++row) {
    T* standard = norm.standard[row];
    blend<T>(1, x[row], 1, norm.bias, width, standard);
    blend<T>(1, standard, -dot(standard, norm.ones, width) / width, norm.ones, width, standard);
    norm.inverse[row] = 1 / std::sqrt(dot(standard, standard, width) / width + norm.epsilon);
  }
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < width; i += lanes<T>) {
      const Vec<T> value =
          hn::Mul(hn::LoadU(d, norm.standard[row] + i), hn::Set(d, norm.inverse[row]));
      hn::StoreU(value, d, norm.standard[row] + i);
      hn::StoreU(hn::MulAdd(value, hn::LoadU(d, norm.scale + i), hn::LoadU(d, norm.shift + i)), d,
                 x[row] + i);
    }
  }
}

template <typename T>
void layer_norm_back(const LayerNorm<T>& norm, Rows<T> by, std::size_t rows) {
  const std::size_t width = norm.width;
  const Tag<T> d;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t i = 0; i < width; i += lanes<T>)
      hn::StoreU(hn::Mul(hn::LoadU(d, by[row] + i), hn::LoadU(d, norm.scale + i)), d, by[row] + i);
    const T factor = norm.inverse[row];
    const T along = factor * dot(by[row], norm.standard[row], width) / width;
    const T mean = factor * dot(by[row], norm.ones, width) / width;
    blend<T>(factor, by[row], -along, norm.standard[row], width, by[row]);
    blend<T>(1, by[row], -mean, norm.ones, width, by[row]);
  }
}

// The factors of row i of the attention matrix, a vector of columns at a time.
template <typename T>
struct AttentionRow {
  const AttentionGeometry<T>& around;
  std::size_t i;

  HWY_INLINE Vec<T> column(std::size_t k, std::size_t j) const {
    return hn::LoadU(Tag<T>(), around.pairs[k] + j);
  }
  HWY_INLINE Vec<T> own(std::size_t k) const { return hn::Set(Tag<T>(), around.pairs[k][i]); }
  HWY_INLINE Vec<T> weight(std::size_t j) const { return hn::Mul(own(3), column(3, j)); }
  HWY_INLINE Vec<T> score(const T* product, std::size_t j) const {
    const Tag<T> d;
    return hn::MulAdd(hn::LoadU(d, product + j), hn::Set(d, around.scale),
                      hn::Set(d, around.shift));
  }
  HWY_INLINE Vec<T> unmasked(std::size_t j, Vec<T> value) const {
    const Tag<T> d;
    if (!around.mask_diagonal) return value;
    return hn::IfThenZeroElse(hn::Eq(hn::Iota(d, static_cast<T>(j)), hn::Set(d, static_cast<T>(i))),
                              value);
  }
  HWY_INLINE Vec<T> angle(std::size_t j) const {
    const Vec<T> rest = hn::MulAdd(own(1), column(1, j), hn::Mul(own(2), column(2, j)));
    return unmasked(j, hn::MulAdd(own(0), column(0, j), rest));
  }
};

// Logits are taken less that of a neighbour with a weight of 1 and a product of 0, which keeps the
// important ones small and so exact.
template <typename T>
void attend(const AttentionGeometry<T>& around, Rows<T> product, Rows<T> softmax,
            Rows<T> attention) {
  const Tag<T> d;
  const std::size_t count = around.count;
  const Vec<T> lowest = hn::Set(d, std::numeric_limits<T>::lowest());
  for (std::size_t i = 0; i < count; ++i) {
    const AttentionRow<T> row{around, i};
    Vec<T> largest = around.silent > 0 ? hn::Set(d, -around.shift) : lowest;
    for (std::size_t j = 0; j < count; j += lanes<T>) {
      const Vec<T> weight = row.weight(j);
      const Vec<T> faded = hn::Mul(hn::Sub(weight, hn::Set(d, 1)), hn::Set(d, around.shift));
      const Vec<T> logit = hn::MulAdd(
          hn::Mul(hn::LoadU(d, product[i] + j), hn::Set(d, around.scale)), weight, faded);
      hn::StoreU(logit, d, softmax[i] + j);
      largest = hn::Max(largest, hn::IfThenElse(hn::FirstN(d, count - j), logit, lowest));
    }
    largest = hn::MaxOfLanes(d, largest);
    Vec<T> total = hn::Zero(d);
    for (std::size_t j = 0; j < count; j += lanes<T>) {
      const Vec<T> term =
          first_of<T>(count - j, decay<T>(hn::Sub(hn::LoadU(d, softmax[i] + j), largest)));
      hn::StoreU(term, d, softmax[i] + j);
      total = hn::Add(total, term);
    }
    const Vec<T> silent = decay<T>(hn::Add(largest, hn::Set(d, around.shift)));
    const Vec<T> inverse = hn::Div(
        hn::Set(d, 1), hn::MulAdd(silent, hn::Set(d, around.silent), hn::SumOfLanes(d, total)));
    for (std::size_t j = 0; j < count; j += lanes<T>) {
      const Vec<T> p = hn::Mul(hn::LoadU(d, softmax[i] + j), inverse);
      hn::StoreU(p, d, softmax[i] + j);
      hn::StoreU(hn::Mul(hn::Mul(p, row.weight(j)), row.angle(j)), d, attention[i] + j);
    }
  }
}

template <typename T>
void attend_back(const AttentionGeometry<T>& around, Rows<T> product, Rows<T> softmax, Rows<T> by,
                 Rows<T> by_pairs) {
  const Tag<T> d;
  const std::size_t count = around.count;
  for (std::size_t i = 0; i < count; ++i) {
    const AttentionRow<T> row{around, i};
    Vec<T> expected = hn::Zero(d);
    for (std::size_t j = 0; j < count; j += lanes<T>) {
      const Vec<T> attention =
          hn::Mul(hn::Mul(hn::LoadU(d, softmax[i] + j), row.weight(j)), row.angle(j));
      expected = hn::MulAdd(attention, hn::LoadU(d, by[i] + j), expected);
    }
    expected = hn::SumOfLanes(d, expected);
    Vec<T> sum[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (std::size_t j = 0; j < count; j += lanes<T>) {
      const Vec<T> p = hn::LoadU(d, softmax[i] + j);
      const Vec<T> weight = row.weight(j);
      const Vec<T> by_both = hn::Mul(hn::LoadU(d, by[i] + j), p);
      const Vec<T> direct = hn::Mul(by_both, row.angle(j));
      const Vec<T> by_logit = hn::NegMulAdd(p, expected, hn::Mul(direct, weight));
      const Vec<T> by_angle = row.unmasked(j, hn::Mul(by_both, weight));
      const Vec<T> by_weight = hn::MulAdd(by_logit, row.score(product[i], j), direct);
      DPSINTER_UNROLL
      for (std::size_t k = 0; k < 4; ++k) {
        sum[k] = hn::MulAdd(k < 3 ? by_angle : by_weight, row.column(k, j), sum[k]);
        add_product<T>(k < 3 ? by_angle : by_weight, row.own(k), by_pairs[k] + j);
      }
      hn::StoreU(hn::Mul(hn::Mul(by_logit, weight), hn::Set(d, around.scale)), d, by[i] + j);
    }
    DPSINTER_UNROLL
    for (std::size_t k = 0; k < 4; ++k) by_pairs[k][i] += sum_of<T>(sum[k]);
  }
}

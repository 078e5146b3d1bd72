// Work on the triplets of se_e3. Included by kernels.cpp once for each instruction set.

// Each run's last vector runs on into the next run, which then overwrites it.
template <typename T>
std::size_t products(const Triplets<T>& triplets) {
  const Tag<T> d;
  const Rows<T> v = triplets.vectors;
  const Vec<T> weight = hn::Set(d, triplets.once ? 2 : 1);
  std::size_t count = 0;
  for (std::size_t j = triplets.first_begin; j < triplets.first_end; ++j) {
    const Vec<T> x = hn::Set(d, v[0][j]);
    const Vec<T> y = hn::Set(d, v[1][j]);
    const Vec<T> z = hn::Set(d, v[2][j]);
    const std::size_t begin = triplets.once ? j : triplets.second_begin;
    for (std::size_t k = begin, i = count; k < triplets.second_end; k += lanes<T>, i += lanes<T>) {
      const Vec<T> rest = hn::MulAdd(y, hn::LoadU(d, v[1] + k), hn::Mul(z, hn::LoadU(d, v[2] + k)));
      hn::StoreU(hn::MulAdd(x, hn::LoadU(d, v[0] + k), rest), d, triplets.x + i);
      hn::StoreU(weight, d, triplets.weight + i);
    }
    triplets.weight[count] = 1;
    count += triplets.second_end - begin;
  }
  return count;
}

template <typename T>
void products_back(const Triplets<T>& triplets, Rows<T> by_vector) {
  const Tag<T> d;
  const Rows<T> v = triplets.vectors;
  const T* by_x = triplets.t;
  for (std::size_t j = triplets.first_begin; j < triplets.first_end; ++j) {
    const std::size_t begin = triplets.once ? j : triplets.second_begin;
    Vec<T> sum[3] = {hn::Zero(d), hn::Zero(d), hn::Zero(d)};
    for (std::size_t k = begin; k < triplets.second_end; k += lanes<T>) {
      const Vec<T> by = first_of<T>(triplets.second_end - k, hn::LoadU(d, by_x + (k - begin)));
      DPSINTER_UNROLL
      for (std::size_t a = 0; a < 3; ++a) {
        sum[a] = hn::MulAdd(by, hn::LoadU(d, v[a] + k), sum[a]);
        add_product<T>(by, hn::Set(d, v[a][j]), by_vector[a] + k);
      }
    }
    DPSINTER_UNROLL
    for (std::size_t a = 0; a < 3; ++a) by_vector[a][j] += sum_of<T>(sum[a]);
    by_x += triplets.second_end - begin;
  }
}

// weight · (1, t, t², t³) of each triplet of a vector, and t⁴.
template <typename T>
struct LowPowers {
  LowPowers(const Triplets<T>& triplets, std::size_t first) {
    const Tag<T> d;
    const Vec<T> t = hn::LoadU(d, triplets.t + first);
    const Vec<T> weight = hn::LoadU(d, triplets.weight + first);
    const Vec<T> square = hn::Mul(t, t);
    const Vec<T> second = hn::Mul(weight, square);
    hn::StoreInterleaved4(weight, hn::Mul(weight, t), second, hn::Mul(second, t), d, low);
    hn::StoreU(hn::Mul(square, square), d, fourth);
  }

  T low[4 * lanes<T>];
  T fourth[lanes<T>];
};

template <typename T>
void add_powers(const Triplets<T>& triplets, std::size_t order, T* moments) {
  const hn::CappedTag<T, 4> d;
  for (std::size_t first = 0, count = triplets.count; first < count; first += lanes<T>) {
    const LowPowers<T> powers(triplets, first);
    for (std::size_t i = 0; i < std::min(lanes<T>, count - first); ++i) {
      const auto fourth = hn::Set(d, powers.fourth[i]);
      for (std::size_t k = 0; k < 4; k += hn::MaxLanes(d)) {
        auto term = hn::LoadU(d, powers.low + 4 * i + k);
        T* out = moments + triplets.set[first + i] * order + k;
        for (const T* end = out + order; out != end; out += 4) {
          hn::StoreU(hn::Add(hn::LoadU(d, out), term), d, out);
          term = hn::Mul(term, fourth);
        }
      }
    }
  }
}

template <typename T>
void read_powers(const Triplets<T>& triplets, std::size_t order, const T* polynomials) {
  const hn::CappedTag<T, 4> d;
  const Tag<T> full;
  for (std::size_t first = 0, count = triplets.count; first < count; first += lanes<T>) {
    LowPowers<T> powers(triplets, first);
    for (std::size_t i = 0; i < std::min(lanes<T>, count - first); ++i) {
      const auto fourth = hn::Set(d, powers.fourth[i]);
      for (std::size_t k = 0; k < 4; k += hn::MaxLanes(d)) {
        const T* start = polynomials + triplets.set[first + i] * order + k;
        auto sum = hn::LoadU(d, start + order - 4);
        for (const T* in = start + order - 4; in != start;)
          sum = hn::MulAdd(sum, fourth, hn::LoadU(d, in -= 4));
        T* low = powers.low + 4 * i + k;
        hn::StoreU(hn::Mul(sum, hn::LoadU(d, low)), d, low);
      }
    }
    Vec<T> part[4];
    hn::LoadInterleaved4(full, powers.low, part[0], part[1], part[2], part[3]);
    hn::StoreU(hn::Add(hn::Add(part[0], part[1]), hn::Add(part[2], part[3])), full,
               triplets.t + first);
  }
}

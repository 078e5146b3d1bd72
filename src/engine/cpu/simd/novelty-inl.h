// These kernels score the novelty of a batch. kernels.cpp includes this file once for each
// instruction set.

template <typename T>
void centre_rows(Rows<T> x, const T* centre, std::size_t rows, std::size_t width, double* squares) {
  const Tag<T> d;
  for (std::size_t row = 0; row < rows; ++row) {
    Vec<T> sum = hn::Zero(d);
    for (std::size_t i = 0; i < width; i += lanes<T>) {
      const Vec<T> offset = hn::Sub(hn::LoadU(d, x[row] + i), hn::LoadU(d, centre + i));
      hn::StoreU(offset, d, x[row] + i);
      sum = hn::MulAdd(offset, offset, sum);
    }
    squares[row] = sum_of<T>(sum);
  }
}

// About one edge in thousands is close, so the branch is well predicted.
template <typename T>
std::size_t pick_close(const T* x, const T* y, const T* z, std::size_t count, T limit,
                       std::uint32_t* picked) {
  const Tag<T> d;
  std::uint32_t* out = picked;
  for (std::size_t first = 0; first < count; first += lanes<T>) {
    const Vec<T> dx = hn::LoadU(d, x + first);
    const Vec<T> dy = hn::LoadU(d, y + first);
    const Vec<T> dz = hn::LoadU(d, z + first);
    const auto close =
        hn::Lt(hn::MulAdd(dx, dx, hn::MulAdd(dy, dy, hn::Mul(dz, dz))), hn::Set(d, limit));
    if (HWY_LIKELY(hn::AllFalse(d, close))) continue;
    std::array<std::uint8_t, 8> bytes{};
    hn::StoreMaskBits(d, hn::And(close, hn::FirstN(d, count - first)), bytes.data());
    for (unsigned bits = bytes[0] | bytes[1] << 8; bits != 0; bits &= bits - 1)
      *out++ = static_cast<std::uint32_t>(first) + std::countr_zero(bits);
  }
  return out - picked;
}

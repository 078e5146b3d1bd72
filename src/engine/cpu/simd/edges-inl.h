// These kernels do the work on each edge of a tile: its geometry, its place in the table, and on
// the way back its force. kernels.cpp includes this file once for each instruction set.

template <typename T>
using IndexTag = hn::RebindToSigned<Tag<T>>;

// Leaves the table's variable in `t` and its slope in `t_slope`, and returns the largest variable.
// The lanes past the last edge are put outside the cutoff.
template <typename T>
HWY_NOINLINE T geometry(const EdgeTile<T> tile, const Switch range, T* weights) {
  const Tag<T> d;
  const Vec<T> one = hn::Set(d, 1);
  const Vec<T> end = hn::Set(d, static_cast<T>(range.end));
  const Vec<T> protection = hn::Set(d, static_cast<T>(range.protection));
  const Vec<T> depth_from = hn::Set(d, static_cast<T>(range.depth_from));
  // A switch of no width is a step, which this finite slope reproduces.
  const Vec<T> inverse_width = hn::Set(d, static_cast<T>(1 / std::max(range.width, 1e-30)));
  const std::size_t count = tile.size();
  // The root and the quotient are slow to come, and only a short loop overlaps enough of them.
  for (std::size_t j = 0; j < count; j += lanes<T>) {
    const Vec<T> x = hn::LoadU(d, tile.x + j);
    const Vec<T> y = hn::LoadU(d, tile.y + j);
    const Vec<T> z = hn::LoadU(d, tile.z + j);
    Vec<T> r = hn::Sqrt(hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z))));
    if (count < j + lanes<T>) r = hn::IfThenElse(hn::FirstN(d, count - j), r, end);
    hn::Store(r, d, tile.t + j);
    hn::Store(hn::Div(one, hn::Add(r, protection)), d, tile.inverse_r + j);
  }
  Vec<T> largest = hn::Zero(d);
  for (std::size_t j = 0; j < count; j += lanes<T>) {
    const Vec<T> r = hn::Load(d, tile.t + j);
    const Vec<T> inverse_r = hn::Load(d, tile.inverse_r + j);
    Vec<T> variable;
    Vec<T> slope;
    if (range.depth_from > 0) {
      variable = hn::Max(hn::Sub(depth_from, r), hn::Zero(d));
      slope = hn::IfThenElseZero(hn::Gt(variable, hn::Zero(d)), hn::Neg(one));
    } else {
      const Vec<T> u = hn::Min(hn::Max(hn::Mul(hn::Sub(end, r), inverse_width), hn::Zero(d)), one);
      const Vec<T> quadratic =
          hn::MulAdd(hn::MulAdd(u, hn::Set(d, 6), hn::Set(d, -15)), u, hn::Set(d, 10));
      const Vec<T> hump = hn::Mul(u, hn::Sub(one, u));
      const Vec<T> fall = hn::Mul(hn::Mul(hump, hump), hn::Mul(inverse_width, hn::Set(d, -30)));
      variable = hn::Mul(hn::Mul(hn::Mul(u, u), hn::Mul(u, quadratic)), inverse_r);
      slope = hn::Mul(hn::Sub(fall, variable), inverse_r);
    }
    largest = hn::Max(largest, variable);
    hn::Store(variable, d, tile.t + j);
    hn::Store(slope, d, tile.t_slope + j);
    const auto along = [&](const T* axis)
                           HWY_ATTR { return hn::Mul(hn::LoadU(d, axis + j), inverse_r); };
    hn::StoreInterleaved4(one, along(tile.x), along(tile.y), along(tile.z), d, weights + 4 * j);
  }
  return hn::GetLane(hn::MaxOfLanes(d, largest));
}

// A stretch is one vector's worth of a table's intervals. A permutation looks up any of them in one
// instruction, where a gather would take a load for each lane.
template <typename T>
struct StretchPlace {
  hn::Vec<IndexTag<T>> interval;
  Vec<T> middle;
  Vec<T> scale;
};

template <typename T>
HWY_INLINE StretchPlace<T> search_stretch(const MomentTable<T>& table, std::size_t first,
                                          Vec<T> z) {
  const Tag<T> d;
  const IndexTag<T> whole;
  const auto look_up = [&](const T* values, hn::Vec<IndexTag<T>> index) HWY_ATTR {
    return hn::TableLookupLanes(hn::Load(d, values + first), hn::IndicesFromVec(d, index));
  };
  auto index = hn::Zero(whole);
  DPSINTER_UNROLL
  for (std::size_t step = lanes<T> / 2; step > 0; step /= 2) {
    const auto steps = hn::Set(whole, static_cast<CellIndex<T>>(step));
    const Vec<T> start = step == lanes<T> / 2 ? hn::Set(d, table.starts[first + step])
                                              : look_up(table.starts, hn::Add(index, steps));
    index = hn::Add(index, hn::IfThenElseZero(hn::RebindMask(whole, hn::Ge(z, start)), steps));
  }
  return {hn::Add(index, hn::Set(whole, static_cast<CellIndex<T>>(first))),
          look_up(table.middles, index), look_up(table.scales, index)};
}

// The search is in a loop of its own, because each of its steps waits for the one before, and only
// short loops overlap well. It visits no stretch beyond the tile's largest variable.
template <typename T>
std::size_t place_edges(const EdgeTile<T>& edges, const Switch& range, const MomentTable<T>& knots,
                        T* weights) {
  const Tag<T> d;
  const IndexTag<T> whole;
  const EdgeTile<T> tile = edges;
  const MomentTable<T> table = knots;
  const T largest = geometry<T>(tile, range, weights);
  std::size_t last = 0;
  while (table.starts[last + 1] <= largest) ++last;

  const std::size_t count = tile.size();
  auto edge = hn::Iota(whole, 0);
  for (std::size_t j = 0; j < count; j += lanes<T>) {
    const Vec<T> z = hn::Load(d, tile.t + j);
    StretchPlace<T> place = search_stretch<T>(table, 0, z);
    for (std::size_t first = lanes<T>; first <= last; first += lanes<T>) {
      const StretchPlace<T> further = search_stretch<T>(table, first, z);
      const auto reaches = hn::Ge(z, hn::Set(d, table.starts[first]));
      place = {hn::IfThenElse(hn::RebindMask(whole, reaches), further.interval, place.interval),
               hn::IfThenElse(reaches, further.middle, place.middle),
               hn::IfThenElse(reaches, further.scale, place.scale)};
    }
    // A comparison that holds gives -1, so each later row's start takes the cell one row back.
    static_assert(tile_centres == 4);
    auto cell = hn::Add(hn::ShiftLeft<2>(place.interval), hn::Set(whole, tile_centres - 1));
    DPSINTER_UNROLL
    for (std::size_t row = 1; row < tile_centres; ++row)
      cell = hn::Add(cell, hn::VecFromMask(whole, hn::Lt(edge, hn::Set(whole, tile.starts[row]))));
    edge = hn::Add(edge, hn::Set(whole, lanes<T>));
    hn::Store(cell, whole, tile.cell + j);
    hn::Store(hn::Mul(hn::Sub(z, place.middle), place.scale), d, tile.t + j);
    hn::Store(hn::Mul(hn::Load(d, tile.t_slope + j), place.scale), d, tile.t_slope + j);
  }
  std::fill(tile.cell + count, tile.cell + round_up(count, std::max<std::size_t>(lanes<T>, 4)), -1);
  return last;
}

// Few edges are picked, so the comparisons of 64 edges are gathered as bits before any branch.
template <typename T>
std::size_t pick_edges(const EdgeTile<T>& tile, std::size_t first_interval, std::uint32_t* picked) {
  const IndexTag<T> whole;
  const auto before = hn::Set(whole, static_cast<CellIndex<T>>(tile_centres * first_interval) - 1);
  const std::size_t count = tile.size();
  const CellIndex<T>* cells = tile.cell;
  std::uint32_t* out = picked;
  for (std::size_t first = 0; first < count; first += 64) {
    std::uint64_t bits = 0;
    for (std::size_t j = first; j < std::min(first + 64, count); j += lanes<T>) {
      std::array<std::uint8_t, 8> bytes{};
      hn::StoreMaskBits(whole, hn::Gt(hn::Load(whole, cells + j), before), bytes.data());
      bits |= static_cast<std::uint64_t>(bytes[0] | bytes[1] << 8) << (j - first);
    }
    for (; bits != 0; bits &= bits - 1)
      *out++ = static_cast<std::uint32_t>(first) + std::countr_zero(bits);
  }
  return out - picked;
}

// Calls `use` with the order as a constant.
template <typename Use>
HWY_INLINE void with_order(std::size_t order, Use use) {
  static_assert(most_powers == 16);
  if (order == 4) return use(std::integral_constant<std::size_t, 4>());
  if (order == 8) return use(std::integral_constant<std::size_t, 8>());
  if (order == 12) return use(std::integral_constant<std::size_t, 12>());
  use(std::integral_constant<std::size_t, 16>());
}

// One vector holds an edge's four weights times one, two or four successive powers of t. Successive
// edges often add to the same cell, and each would wait for the last one's store. So the loop takes
// the four quarters of the tile in turn, which mostly belong to different centres.
template <typename T, std::size_t kOrder>
HWY_NOINLINE void add_moments_of(const EdgeTile<T> tile, const T* weights, T* moments) {
  const Tag<T> d;
  const IndexTag<T> whole;
  const std::size_t quarter = (tile.size() + 3) / 4;
  for (std::size_t first = 0; first < quarter; ++first) {
    DPSINTER_UNROLL
    for (std::size_t part = 0; part < 4; ++part) {
      const std::size_t j = first + part * quarter;
      T* cell = moments + tile.cell[j] * static_cast<std::ptrdiff_t>(4 * kOrder);
      for (std::size_t k = 0; k < 4; k += lanes<T>) {
        Vec<T> term = repeat_quad(weights + 4 * j + k);
        Vec<T> step = hn::Set(d, tile.t[j]);
        DPSINTER_UNROLL
        for (std::size_t bit = 1; bit < quads<T>; bit *= 2) {
          const auto has_bit =
              hn::TestBit(quad_numbers<T>(), hn::Set(whole, static_cast<CellIndex<T>>(bit)));
          term = hn::IfThenElse(hn::RebindMask(d, has_bit), hn::Mul(term, step), term);
          step = hn::Mul(step, step);
        }
        DPSINTER_UNROLL
        for (std::size_t power = 0; power < kOrder; power += quads<T>) {
          T* sum = cell + 4 * power + k;
          hn::Store(hn::Add(hn::Load(d, sum), term), d, sum);
          term = hn::Mul(term, step);
        }
      }
    }
  }
}

template <typename T>
void add_moments(const EdgeTile<T>& tile, const T* weights, std::size_t order, T* moments) {
  with_order(order, [&](auto fixed) { add_moments_of<T, fixed.value>(tile, weights, moments); });
}

// This is Horner's rule for the values and slopes of `kCount` vectors of polynomials. It takes them
// in turn, because each step waits for the one before.
template <typename T, std::size_t kCount, std::size_t kTerms, typename Term>
HWY_INLINE void horner(const Vec<T>* x, Term term, Vec<T>* value, Vec<T>* slope) {
  DPSINTER_UNROLL
  for (std::size_t i = 0; i < kCount; ++i) {
    slope[i] = term(i, kTerms - 1);
    value[i] = hn::MulAdd(slope[i], x[i], term(i, kTerms - 2));
  }
  DPSINTER_UNROLL
  for (std::size_t left = kTerms - 2; left > 0; --left) {
    DPSINTER_UNROLL
    for (std::size_t i = 0; i < kCount; ++i) {
      slope[i] = hn::MulAdd(slope[i], x[i], value[i]);
      value[i] = hn::MulAdd(value[i], x[i], term(i, left - 1));
    }
  }
}

// A vector of several quads would wait for their loads. So each load takes two powers, and the
// polynomial is E(t²) + t · O(t²), with its even and odd parts in neighbouring quads.
template <typename T, std::size_t kOrder>
HWY_INLINE void read_in_pairs(const T* const* cells, Vec<T> t, Vec<T>& value, Vec<T>& slope) {
  Vec<T> square[2] = {hn::Mul(t, t), hn::Mul(t, t)};
  transpose_quad_pairs<T>(square);
  const auto term = [&](std::size_t i, std::size_t power)
                        HWY_ATTR { return load_quad_pairs<T>(cells + i, 8 * power); };
  Vec<T> part[2];
  Vec<T> part_slope[2];
  horner<T, 2, kOrder / 2>(square, term, part, part_slope);
  transpose_quad_pairs<T>(part);
  transpose_quad_pairs<T>(part_slope);
  value = hn::MulAdd(part[1], t, part[0]);
  slope = hn::MulAdd(hn::MulAdd(part_slope[1], t, part_slope[0]), hn::Add(t, t), part[1]);
}

// Each edge's cell is a polynomial for each of its four weights, and each quad reads one edge's.
// For each vector of edges, this writes the quads of the values, and then those of the slopes.
template <typename T, std::size_t kOrder>
HWY_NOINLINE void read_cells(const EdgeTile<T> tile, const T* cells, T* out) {
  const Tag<T> d;
  constexpr bool in_pairs = quad_is_block<T> && 1 < quads<T>;
  constexpr std::size_t together = in_pairs ? 1 : lanes<T> / quads<T>;
  for (std::size_t j = 0, count = tile.size(); j < count; j += lanes<T>) {
    DPSINTER_UNROLL
    for (std::size_t first = 0; first < lanes<T> / quads<T>; first += together) {
      Vec<T> t[together];
      const T* own[together][quads<T>];
      DPSINTER_UNROLL
      for (std::size_t i = 0; i < together; ++i) {
        DPSINTER_UNROLL
        for (std::size_t q = 0; q < quads<T>; ++q)
          own[i][q] = cells + tile.cell[j + lane_of_quad<T>(first + i, q)] *
                                  static_cast<std::ptrdiff_t>(4 * kOrder);
        t[i] = spread_to_quads<T>(tile.t + j, first + i);
      }
      for (std::size_t k = 0; k < 4; k += lanes<T>) {
        Vec<T> value[together];
        Vec<T> slope[together];
        if constexpr (in_pairs) {
          read_in_pairs<T, kOrder>(own[0], t[0], value[0], slope[0]);
        } else {
          const auto term = [&](std::size_t i, std::size_t power)
                                HWY_ATTR { return load_quads(d, own[i], 4 * power + k); };
          horner<T, together, kOrder>(t, term, value, slope);
        }
        DPSINTER_UNROLL
        for (std::size_t i = 0; i < together; ++i) {
          T* quad = out + 8 * j + 4 * quads<T> * (first + i) + k;
          hn::Store(value[i], d, quad);
          hn::Store(slope[i], d, quad + 4 * lanes<T>);
        }
      }
    }
  }
}

// The gradients overwrite the values and slopes, which take twice their room.
template <typename T>
void read_moments(const EdgeTile<T>& edges, const Switch& range, std::size_t order, const T* cells,
                  T* gradients) {
  const Tag<T> d;
  const EdgeTile<T> tile = edges;
  const bool has_protection = range.protection != 0;
  with_order(order, [&](auto fixed) { read_cells<T, fixed.value>(tile, cells, gradients); });
  for (std::size_t j = 0, count = tile.size(); j < count; j += lanes<T>) {
    const Vec<T> inverse_r = hn::Load(d, tile.inverse_r + j);
    const Vec<T> x = hn::Mul(hn::LoadU(d, tile.x + j), inverse_r);
    const Vec<T> y = hn::Mul(hn::LoadU(d, tile.y + j), inverse_r);
    const Vec<T> z = hn::Mul(hn::LoadU(d, tile.z + j), inverse_r);
    Vec<T> grad[4];
    unpack_quads(gradients + 8 * j + 4 * lanes<T>, grad);
    const Vec<T> grad_t =
        hn::MulAdd(grad[1], x, hn::MulAdd(grad[2], y, hn::MulAdd(grad[3], z, grad[0])));
    unpack_quads(gradients + 8 * j, grad);
    const Vec<T> turn = hn::MulAdd(grad[1], x, hn::MulAdd(grad[2], y, hn::Mul(grad[3], z)));
    Vec<T> along = hn::NegMulAdd(turn, inverse_r, hn::Mul(grad_t, hn::Load(d, tile.t_slope + j)));
    // With a protection the direction is shorter than 1.
    if (has_protection)
      along = hn::Div(along, hn::Sqrt(hn::MulAdd(x, x, hn::MulAdd(y, y, hn::Mul(z, z)))));
    hn::StoreInterleaved4(hn::MulAdd(along, x, hn::Mul(grad[1], inverse_r)),
                          hn::MulAdd(along, y, hn::Mul(grad[2], inverse_r)),
                          hn::MulAdd(along, z, hn::Mul(grad[3], inverse_r)), hn::Zero(d), d,
                          gradients + 4 * j);
  }
}

// Forces are summed in float64, one edge at a time, because two edges of a vector may end at the
// same site. Four edges share each addition to the centre's own sum, so that it does not wait.
template <typename T>
void scatter(const EdgeTile<T>& edges, const std::uint32_t* centres, const T* gradients,
             ForceSums& forces) {
  const hn::CappedTag<double, ForceSums::force_width> d;
  const hn::Rebind<T, decltype(d)> narrow;
  const std::uint32_t* sites = edges.site;
  double* const* pages = forces.pages();
  const auto force_on = [&](std::uint32_t site) {
    double* page = pages[site / ForceSums::page_sites];
    if (HWY_UNLIKELY(page == nullptr)) page = forces.add_page(site);
    return page + site % ForceSums::page_sites * ForceSums::force_width;
  };
  for (std::size_t row = 0; row < tile_centres; ++row) {
    const std::size_t begin = edges.starts[row];
    const std::size_t end = edges.starts[row + 1];
    if (begin == end) continue;
    for (std::size_t k = 0; k < 3; k += hn::MaxLanes(d)) {
      const auto push = [&](std::size_t j, double* force) HWY_ATTR {
        hn::Vec<decltype(d)> gradient;
        if constexpr (sizeof(T) == 4) {
          gradient = hn::PromoteTo(d, hn::Load(narrow, gradients + 4 * j + k));
        } else {
          gradient = hn::Load(narrow, gradients + 4 * j + k);
        }
        hn::Store(hn::Sub(hn::Load(d, force + k), gradient), d, force + k);
        return gradient;
      };
      auto total = hn::Zero(d);
      std::size_t j = begin;
      for (; j + 4 <= end; j += 4) {
        double* const on[4] = {force_on(sites[j]), force_on(sites[j + 1]), force_on(sites[j + 2]),
                               force_on(sites[j + 3])};
        hn::Vec<decltype(d)> pushed[4];
        DPSINTER_UNROLL
        for (std::size_t i = 0; i < 4; ++i) pushed[i] = push(j + i, on[i]);
        total =
            hn::Add(total, hn::Add(hn::Add(pushed[0], pushed[1]), hn::Add(pushed[2], pushed[3])));
      }
      for (; j < end; ++j) total = hn::Add(total, push(j, force_on(sites[j])));
      double* force = force_on(centres[row]) + k;
      hn::Store(hn::Add(hn::Load(d, force), total), d, force);
    }
  }
}

#include "systems/site_scan.h"

#include <algorithm>
#include <cstddef>

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#else
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_COMPILE_ONLY_STATIC
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "systems/site_scan.cpp"
#include <hwy/foreach_target.h>  // Must come before highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace dpsinter {
namespace HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// For each mask of eight lanes, this table lists the lanes that are set.
[[maybe_unused]] constexpr auto set_lanes = [] {
  std::array<std::array<std::uint8_t, 8>, 256> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::uint8_t lane = 0, place = 0; lane < 8; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][place++] = lane;
    }
  }
  return table;
}();

template <typename D>
HWY_INLINE std::size_t bits_of(D d, hn::Mask<D> mask) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(d, mask, bytes.data());
  return bytes[0];
}

// The runs are short, and a loop over each would miss a branch at its end. So they are first cut
// into vectors, whose first sites go to `firsts` and whose runs' ends go to `ends`, and one loop
// does all.
std::size_t sift(const RoughSites& sites, std::span<const SiteRun> runs, std::uint32_t centre,
                 float reach2, std::uint32_t* firsts, std::uint32_t* ends, std::uint32_t* out) {
  const hn::CappedTag<float, RoughSites::padding> d;
  const hn::RebindToUnsigned<decltype(d)> whole;
  const hn::RebindToSigned<decltype(d)> signs;
  constexpr auto width = static_cast<std::uint32_t>(hn::MaxLanes(decltype(d)()));
  const auto lane = hn::Iota(whole, 0);
  const auto strides = hn::Mul(lane, hn::Set(whole, width));
  std::size_t vectors = 0;
  for (const SiteRun run : runs) {
    std::size_t at = vectors;
    std::uint32_t first = run.begin;
    do {
      hn::StoreU(hn::Add(strides, hn::Set(whole, first)), whole, firsts + at);
      hn::StoreU(hn::Set(whole, run.end), whole, ends + at);
      at += width;
      first += width * width;
    } while (first < run.end);
    vectors += (run.end - run.begin + width - 1) / width;
  }

  const float* x = sites.position[0].data();
  const float* y = sites.position[1].data();
  const float* z = sites.position[2].data();
  const auto at_x = hn::Set(d, x[centre]);
  const auto at_y = hn::Set(d, y[centre]);
  const auto at_z = hn::Set(d, z[centre]);
  std::size_t count = 0;
  for (std::size_t i = 0; i < vectors; ++i) {
    const auto dx = hn::Sub(hn::LoadU(d, x + firsts[i]), at_x);
    const auto dy = hn::Sub(hn::LoadU(d, y + firsts[i]), at_y);
    const auto dz = hn::Sub(hn::LoadU(d, z + firsts[i]), at_z);
    const auto r2 = hn::MulAdd(dx, dx, hn::MulAdd(dy, dy, hn::Mul(dz, dz)));
    const auto first = hn::Set(whole, firsts[i]);
    const auto site = hn::Add(first, lane);
    const auto in_run =
        hn::Lt(hn::BitCast(signs, hn::Sub(site, hn::Set(whole, ends[i]))), hn::Zero(signs));
    const auto is_centre = hn::RebindMask(d, hn::Eq(site, hn::Set(whole, centre)));
    const auto near = hn::And(hn::Lt(r2, hn::Set(d, reach2)), hn::RebindMask(d, in_run));
#if HWY_TARGET == HWY_AVX3
    const auto kept = hn::RebindMask(whole, hn::AndNot(is_centre, near));
    hn::StoreU(hn::Compress(site, kept), whole, out + count);
    count += hn::CountTrue(whole, kept);
#else
    const std::size_t kept = bits_of(d, hn::AndNot(is_centre, near));
    const auto own = hn::LoadU(hn::Rebind<std::uint8_t, decltype(d)>(), set_lanes[kept].data());
    hn::StoreU(hn::Add(first, hn::PromoteTo(whole, own)), whole, out + count);
    count += hwy::PopCount(kept);
#endif
  }
  return count;
}

// A scan has one candidate in each lane, and measures distances in float64.
using Wide = hn::CappedTag<double, 8>;
using Bits = hn::RebindToUnsigned<Wide>;
using Index = hn::Rebind<std::uint32_t, Wide>;
constexpr std::size_t lanes = hn::MaxLanes(Wide());

// For each mask, this table has the permutation that brings the mask's lanes to the front. It
// stands in for Highway 1.0's Compress, whose table GCC 12 copies on every call.
template <typename Lane>
alignas(64) constexpr auto front_order = [] {
  std::array<std::array<Lane, lanes>, 1 << lanes> table{};
  for (std::size_t mask = 0; mask < table.size(); ++mask) {
    for (std::size_t lane = 0, place = 0; lane < lanes; ++lane) {
      if ((mask >> lane & 1) != 0) table[mask][place++] = static_cast<Lane>(lane);
    }
  }
  return table;
}();

template <typename D>
HWY_INLINE hn::Vec<D> to_front(D d, hn::Vec<D> v, std::size_t mask) {
  const auto& order = front_order<hwy::MakeSigned<hn::TFromD<D>>>[mask];
  return hn::TableLookupLanes(v, hn::SetTableIndices(d, order.data()));
}

// The offsets from a point to one vector of sites.
struct Offsets {
  HWY_INLINE Offsets(hn::Vec<Wide> site_x, hn::Vec<Wide> site_y, hn::Vec<Wide> site_z,
                     const Vec3& at)
      : x(hn::Sub(site_x, hn::Set(Wide(), at[0]))),
        y(hn::Sub(site_y, hn::Set(Wide(), at[1]))),
        z(hn::Sub(site_z, hn::Set(Wide(), at[2]))),
        r2(hn::Add(hn::Add(hn::Mul(x, x), hn::Mul(y, y)), hn::Mul(z, z))) {}

  hn::Vec<Wide> x, y, z, r2;
};

// An edge writer appends the near lanes of each vector of candidates to `kLists` lists. It always
// stores whole vectors, and moves on by the number of edges, so it has no branch to miss.
template <typename T, std::size_t kLists>
class EdgeWriter {
 public:
  HWY_INLINE explicit EdgeWriter(const EdgeScan<T>& scan)
      : range2_(hn::Set(Wide(), scan.range2)), least2_(range2_) {
    for (std::size_t i = 0; i < kLists; ++i) {
      EdgeList<T>& list = *scan.lists[i];
      ends_[i] = {list.site.data(), list.x.data(), list.y.data(),
                  list.z.data(),    list.size(),   scan.types[i]};
    }
  }

  // The upper half of each tag is the site's type. Only the lanes in `valid` count.
  HWY_INLINE void write(const Offsets& offsets, hn::Vec<Index> site, hn::Vec<Bits> tag,
                        hn::Mask<Wide> valid) {
    const hn::Rebind<T, Wide> d;
    const auto narrow = [&](hn::Vec<Wide> v) HWY_ATTR {
      if constexpr (sizeof(T) == 4) {
        return hn::DemoteTo(d, v);
      } else {
        return v;
      }
    };
    const hn::Vec<Wide> r2 = hn::IfThenElse(valid, offsets.r2, range2_);
    least2_ = hn::Min(least2_, r2);
    std::size_t left = bits_of(Wide(), hn::Lt(r2, range2_));
    _Pragma("GCC unroll 3") for (std::size_t i = 0; i < kLists; ++i) {
      End& end = ends_[i];
      std::size_t taken = left;
      if (i + 1 < kLists) {
        const auto own = hn::Eq(hn::ShiftRight<32>(tag), hn::Set(Bits(), end.type));
        taken &= bits_of(Wide(), hn::RebindMask(Wide(), own));
        left ^= taken;
      }
      hn::StoreU(to_front(Index(), site, taken), Index(), end.site + end.size);
      hn::StoreU(to_front(d, narrow(offsets.x), taken), d, end.x + end.size);
      hn::StoreU(to_front(d, narrow(offsets.y), taken), d, end.y + end.size);
      hn::StoreU(to_front(d, narrow(offsets.z), taken), d, end.z + end.size);
      end.size += hwy::PopCount(taken);
    }
  }

  // Returns false if a candidate was at the point itself.
  HWY_INLINE bool finish(const EdgeScan<T>& scan) const {
    for (std::size_t i = 0; i < kLists; ++i)
      scan.lists[i]->starts.back() = static_cast<std::uint32_t>(ends_[i].size);
    return hn::AllFalse(Wide(), hn::Lt(least2_, hn::Set(Wide(), min_separation * min_separation)));
  }

 private:
  struct End {
    std::uint32_t* site;
    T* x;
    T* y;
    T* z;
    std::size_t size;
    std::uint64_t type;
  };

  hn::Vec<Wide> range2_;
  hn::Vec<Wide> least2_;
  std::array<End, kLists> ends_;
};

#if HWY_TARGET != HWY_SCALAR
// Returns the two float64 from `first` on of every second site, side by side.
template <typename D>
HWY_INLINE hn::Vec<D> load_two_of_each(D d, const double* const* sites, std::size_t first) {
  if constexpr (hn::MaxLanes(D()) == 2) {
    return hn::LoadU(d, sites[0] + first);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_two_of_each(half, sites + hn::MaxLanes(D()) / 2, first),
                       load_two_of_each(half, sites, first));
  }
}
#endif

// A site is x, y, z and a tag in 32 bytes. Loading halves of sites and interleaving them is several
// times faster than a gather instruction on AMD's cores. A host's list cannot be read past its end,
// so the last vector steps back and overlaps the one before.
template <typename T, std::size_t kLists = EdgeScan<T>::most_lists>
bool scan_list([[maybe_unused]] std::span<const Site> sites, [[maybe_unused]] const SiteList& list,
               [[maybe_unused]] const EdgeScan<T>& scan) {
#if HWY_TARGET == HWY_SCALAR
  return false;
#else
  if constexpr (kLists > 1) {
    if (scan.list_count < kLists) return scan_list<T, kLists - 1>(sites, list, scan);
  }
  const Wide d;
  const Vec3 at = scan.at;
  const std::span<const std::uint32_t> entries = list.entries;
  const std::uint32_t mask = list.mask;
  if (entries.size() < lanes) return entries.empty();
  const auto site_count = hn::Set(Index(), static_cast<std::uint32_t>(sites.size()));
  EdgeWriter<T, kLists> writer(scan);
  const auto step = [&](const std::uint32_t* entry, hn::Mask<Wide> valid) HWY_ATTR
      __attribute__((always_inline)) {
    const auto indices = hn::And(hn::LoadU(Index(), entry), hn::Set(Index(), mask));
    if (HWY_UNLIKELY(!hn::AllTrue(Index(), hn::Lt(indices, site_count)))) return false;
    std::array<const double*, lanes> site;
    _Pragma("GCC unroll 8") for (std::size_t lane = 0; lane < lanes; ++lane) {
      site[lane] = sites[entry[lane] & mask].position.data();
    }
    const auto even_xy = load_two_of_each(d, &site[0], 0);
    const auto odd_xy = load_two_of_each(d, &site[1], 0);
    const auto even_rest = load_two_of_each(d, &site[0], 2);
    const auto odd_rest = load_two_of_each(d, &site[1], 2);
    writer.write({hn::InterleaveLower(d, even_xy, odd_xy), hn::InterleaveUpper(d, even_xy, odd_xy),
                  hn::InterleaveLower(d, even_rest, odd_rest), at},
                 indices, hn::BitCast(Bits(), hn::InterleaveUpper(d, even_rest, odd_rest)), valid);
    return true;
  };
  const std::uint32_t* entry = entries.data();
  const std::uint32_t* last = entry + entries.size() - lanes;
  for (; entry < last; entry += lanes) {
    if (!step(entry, hn::FirstN(d, lanes))) return false;
  }
  return step(last, hn::Not(hn::FirstN(d, entry - last))) && writer.finish(scan);
#endif
}

// Highway 1.0 cannot export a template.
bool scan_list_float(std::span<const Site> sites, const SiteList& list,
                     const EdgeScan<float>& scan) {
  return scan_list(sites, list, scan);
}
bool scan_list_double(std::span<const Site> sites, const SiteList& list,
                      const EdgeScan<double>& scan) {
  return scan_list(sites, list, scan);
}

}  // namespace HWY_NAMESPACE
}  // namespace dpsinter
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dpsinter {

static_assert(sizeof(Site) == 32 && offsetof(Site, type) == 28);

void RoughSites::assign(std::span<const Site> sites, const Vec3& origin) {
  for (std::vector<float>& column : position) column.resize(sites.size() + padding);
  const std::array columns = {position[0].data(), position[1].data(), position[2].data()};
  Vec3 extent{};
  for (std::size_t i = 0; i < sites.size(); ++i) {
    _Pragma("GCC unroll 3") for (int axis = 0; axis < 3; ++axis) {
      const double offset = sites[i].position[axis] - origin[axis];
      extent[axis] = std::max(extent[axis], std::abs(offset));
      columns[axis][i] = static_cast<float>(offset);
    }
  }
  // Each end of an edge moves by at most 2⁻²⁴ of its offset.
  error = 0x1p-23 * norm(extent);
}

HWY_EXPORT(sift);
HWY_EXPORT(scan_list_float);
HWY_EXPORT(scan_list_double);

std::span<const std::uint32_t> sift_runs(const RoughSites& sites, std::span<const SiteRun> runs,
                                         std::uint32_t centre, double reach,
                                         std::vector<std::uint32_t>& buffer) {
  std::size_t room = RoughSites::padding;
  for (const SiteRun run : runs) room += run.end - run.begin;
  if (buffer.size() < 3 * room) buffer.resize(6 * room);
  // The factor covers the rounding of the squared distance itself.
  const double wider = (reach + sites.error) * (1 + 0x1p-20);
  std::uint32_t* out = buffer.data();
  return {out, HWY_DYNAMIC_DISPATCH(sift)(sites, runs, centre, static_cast<float>(wider * wider),
                                          out + room, out + 2 * room, out)};
}

bool scan_edges(std::span<const Site> sites, const SiteList& list, const EdgeScan<float>& scan) {
  return HWY_DYNAMIC_DISPATCH(scan_list_float)(sites, list, scan);
}

bool scan_edges(std::span<const Site> sites, const SiteList& list, const EdgeScan<double>& scan) {
  return HWY_DYNAMIC_DISPATCH(scan_list_double)(sites, list, scan);
}

}  // namespace dpsinter
#endif

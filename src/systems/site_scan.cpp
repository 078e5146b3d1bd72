#include "systems/site_scan.h"

#include <cstddef>
#include <cstring>

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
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

// For each mask, its lanes in four bits each. GCC 12 copies the table of Highway 1.0's own Compress
// on every call.
constexpr auto lanes_first = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t mask = 0; mask < table.size(); ++mask) {
    for (std::uint32_t lane = 8; lane-- > 0;) {
      if ((mask >> lane & 1) != 0) table[mask] = table[mask] << 4 | lane;
    }
  }
  return table;
}();

std::size_t scan(const SiteColumns& sites, std::span<const SiteRun> runs, const Vec3& at,
                 double rcut2, Neighbor* out) {
  const hn::CappedTag<double, SiteColumns::padding> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  const double* x = sites.position[0].data();
  const double* y = sites.position[1].data();
  const double* z = sites.position[2].data();
  const std::uint64_t* tags = sites.tags.data();
  const auto at_x = hn::Set(d, at[0]);
  const auto at_y = hn::Set(d, at[1]);
  const auto at_z = hn::Set(d, at[2]);
  const auto shifts = hn::ShiftLeft<2>(hn::Iota(bits, 0));
  std::size_t count = 0;
  for (const SiteRun run : runs) {
    for (std::size_t i = run.begin; i < run.end; i += hn::Lanes(d)) {
      const auto dx = hn::Sub(hn::LoadU(d, x + i), at_x);
      const auto dy = hn::Sub(hn::LoadU(d, y + i), at_y);
      const auto dz = hn::Sub(hn::LoadU(d, z + i), at_z);
      const auto r2 = hn::Add(hn::Add(hn::Mul(dx, dx), hn::Mul(dy, dy)), hn::Mul(dz, dz));
      const auto near = hn::And(hn::Lt(r2, hn::Set(d, rcut2)), hn::FirstN(d, run.end - i));
      std::array<std::uint8_t, 8> mask{};
      hn::StoreMaskBits(d, near, mask.data());
      const auto order = hn::IndicesFromVec(
          bits, hn::And(hn::Shr(hn::Set(bits, lanes_first[mask[0]]), shifts), hn::Set(bits, 7)));
      hn::StoreInterleaved2(hn::TableLookupLanes(hn::BitCast(bits, r2), order),
                            hn::TableLookupLanes(hn::LoadU(bits, tags + i), order), bits,
                            reinterpret_cast<std::uint64_t*>(out + count));
      count += hn::CountTrue(d, near);
    }
  }
  return count;
}

}  // namespace HWY_NAMESPACE
}  // namespace dpsinter
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dpsinter {

static_assert(sizeof(Neighbor) == 16 && offsetof(Neighbor, site) == 8);

void SiteColumns::assign(std::span<const Site> sites) {
  for (std::vector<double>& column : position) column.resize(sites.size() + padding);
  tags.resize(sites.size() + padding);
  for (std::size_t i = 0; i < sites.size(); ++i) {
    for (int axis = 0; axis < 3; ++axis) position[axis][i] = sites[i].position[axis];
    const std::array tag = {static_cast<std::uint32_t>(i),
                            static_cast<std::uint32_t>(sites[i].type)};
    std::memcpy(&tags[i], tag.data(), sizeof(tag));
  }
}

HWY_EXPORT(scan);

std::size_t scan_sites(const SiteColumns& sites, std::span<const SiteRun> runs, const Vec3& at,
                       double rcut2, Neighbor* out) {
  return HWY_DYNAMIC_DISPATCH(scan)(sites, runs, at, rcut2, out);
}

}  // namespace dpsinter
#endif

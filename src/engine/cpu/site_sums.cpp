#include "engine/cpu/site_sums.h"

#include <algorithm>

namespace dpsinter::cpu {

void SiteSums::reset(std::size_t sites, bool atomic_virial) {
  width_ = atomic_virial ? 12 : 3;
  page_start_.assign(sites / page_sites + 1, absent);
  sums_.clear();
}

std::size_t SiteSums::add_page() {
  const std::size_t start = sums_.size();
  sums_.resize(start + page_sites * width_);
  return start;
}

void SiteSums::add_pair(std::span<const Site> sites, std::uint32_t centre, std::uint32_t neighbor,
                        const Vec3& gradient, const Vec3& to_centre) {
  const Vec3 offset = add(sites[neighbor].position, sites[centre].position, -1);
  const auto add_one = [&](std::uint32_t site, double sign, const Vec3& share) {
    double* sum = at(site);
    for (int a = 0; a < 3; ++a) sum[a] += sign * gradient[a];
    for (std::size_t i = 0; i + 3 < width_; ++i) sum[3 + i] -= share[i / 3] * offset[i % 3];
  };
  add_one(centre, 1, to_centre);
  add_one(neighbor, -1, add(gradient, to_centre, -1));
}

void SiteSums::add_to(std::span<const Site> sites, Result& result) const {
  // Forces on sites add up to zero, so the virial is Σ force ⊗ position about any origin.
  std::array<double, 9> virial{};
  for (std::size_t page = 0; page < page_start_.size(); ++page) {
    if (page_start_[page] == absent) continue;
    const double* sum = &sums_[page_start_[page]];
    const std::size_t end = std::min(sites.size(), (page + 1) * page_sites);
    for (std::size_t site = page * page_sites; site < end; ++site, sum += width_) {
      const std::size_t atom = sites[site].atom;
      const Vec3 position = add(sites[site].position, sites[0].position, -1);
      for (int a = 0; a < 3; ++a) {
        result.forces[3 * atom + a] += sum[a];
        for (int b = 0; b < 3; ++b) virial[3 * a + b] += sum[a] * position[b];
      }
      for (std::size_t i = 3; i < width_; ++i) result.atomic_virial[9 * atom + i - 3] += sum[i];
    }
  }
  for (std::size_t i = 0; i < virial.size(); ++i) result.virial[i] += virial[i];
}

}  // namespace dpsinter::cpu

#include "engine/cpu/force_sums.h"

#include <algorithm>

#include "engine/evaluator.h"

namespace dpsinter::cpu {

void ForceSums::reset(std::size_t sites, bool atomic_virial) {
  keeps_virials_ = atomic_virial;
  pages_.assign(sites / page_sites + 1, nullptr);
  used_ = 0;
}

double* ForceSums::add_page(std::uint32_t site) {
  if (used_ == pool_.size()) pool_.emplace_back();
  Buffer<double>& page = pool_[used_++];
  page.resize(page_size());
  std::ranges::fill(page, 0.0);
  return pages_[site / page_sites] = page.data();
}

double* ForceSums::page_of(std::uint32_t site) {
  double* page = pages_[site / page_sites];
  return page != nullptr ? page : add_page(site);
}

void ForceSums::add_virial(std::uint32_t site, const Vec3& offset, const Vec3& gradient) {
  double* virial = page_of(site) + page_sites * force_width + site % page_sites * 9;
  for (int i = 0; i < 9; ++i) virial[i] -= gradient[i / 3] * offset[i % 3];
}

void ForceSums::add_edge(std::uint32_t centre, std::uint32_t neighbor, const Vec3& offset,
                         const Vec3& gradient, const Vec3& to_centre) {
  double* on_centre = page_of(centre) + centre % page_sites * force_width;
  double* on_neighbor = page_of(neighbor) + neighbor % page_sites * force_width;
  for (int a = 0; a < 3; ++a) {
    on_centre[a] += gradient[a];
    on_neighbor[a] -= gradient[a];
  }
  if (!keeps_virials_) return;
  add_virial(centre, offset, to_centre);
  add_virial(neighbor, offset, add(gradient, to_centre, -1));
}

void ForceSums::merge_into(ForceSums& total, std::size_t first_page, std::size_t end_page) const {
  for (std::size_t index = first_page; index < end_page; ++index) {
    double* page = pages_[index];
    if (page == nullptr) continue;
    double*& sum = total.pages_[index];
    if (sum == nullptr) {
      sum = page;
    } else {
      std::transform(page, page + page_size(), sum, sum, std::plus());
    }
  }
}

void ForceSums::add_to(std::span<const Site> sites, Result& result) const {
  // Forces on sites add up to zero, so the virial is Σ force ⊗ position about any origin.
  std::array<Vec3, 3> virial{};
  const Vec3 origin = sites.empty() ? Vec3{} : sites[0].position;
  for (std::size_t index = 0; index < pages_.size(); ++index) {
    const double* page = pages_[index];
    if (page == nullptr) continue;
    const std::size_t first = index * page_sites;
    const std::span<const Site> own =
        sites.subspan(first, std::min(page_sites, sites.size() - first));
    for (std::size_t i = 0; i < own.size(); ++i) {
      const Vec3 force = {page[i * force_width], page[i * force_width + 1],
                          page[i * force_width + 2]};
      const Vec3 position = add(own[i].position, origin, -1);
      double* on_atom = &result.forces[std::size_t{3} * own[i].atom];
      for (int a = 0; a < 3; ++a) {
        on_atom[a] += force[a];
        virial[a] = add(virial[a], position, force[a]);
      }
    }
    if (!keeps_virials_) continue;
    const double* virials = page + page_sites * force_width;
    for (std::size_t i = 0; i < 9 * own.size(); ++i)
      result.atomic_virial[std::size_t{9} * own[i / 9].atom + i % 9] += virials[i];
  }
  for (std::size_t i = 0; i < 9; ++i) result.virial[i] += virial[i / 3][i % 3];
}

}  // namespace dpsinter::cpu

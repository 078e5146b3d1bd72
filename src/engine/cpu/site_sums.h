// One thread's sums of forces, and of atomic virials, by site.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/evaluator.h"

namespace dpsinter::cpu {

// Sums are kept in pages that appear on first use. A thread works on one region of space, so all
// threads together hold little more than one copy, however many there are.
class SiteSums {
 public:
  void reset(std::size_t sites, bool atomic_virial);
  bool atomic_virial() const { return width_ > 3; }

  // A site's force, and then its virial if that is kept. Valid until the next call.
  double* at(std::uint32_t site) {
    std::size_t& start = page_start_[site / page_sites];
    if (start == absent) start = add_page();
    return &sums_[start + site % page_sites * width_];
  }

  // `gradient` is that of the centre's energy, by the offset to its neighbour. The virial of the
  // part `to_centre` of it goes to the centre, and the rest to the neighbour.
  void add_pair(std::span<const Site> sites, std::uint32_t centre, std::uint32_t neighbor,
                const Vec3& gradient, const Vec3& to_centre = {});

  // Adds the forces and virials of images to those of their atoms.
  void add_to(std::span<const Site> sites, Result& result) const;

 private:
  static constexpr std::size_t page_sites = 512;
  static constexpr std::size_t absent = ~std::size_t{0};

  std::size_t add_page();

  std::size_t width_ = 3;
  std::vector<std::size_t> page_start_;
  std::vector<double> sums_;
};

}  // namespace dpsinter::cpu

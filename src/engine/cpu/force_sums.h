// Force sums collect what some centres add to the force and the atomic virial of each site.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/cpu/storage.h"
#include "systems/site.h"

namespace dpsinter {
struct Result;
}

namespace dpsinter::cpu {

// The sums are kept in pages that appear on first use. Where each set of sums serves one region of
// space, all the sets together hold little more than one copy, however many threads there are.
class ForceSums {
 public:
  static constexpr std::size_t page_sites = 128;
  // A force has a fourth, unused component, so that one vector instruction adds to it.
  static constexpr std::size_t force_width = 4;

  void reset(std::size_t sites, bool atomic_virial);
  bool keeps_virials() const { return keeps_virials_; }

  // Returns the table of pages, which is valid until reset(). A page that is not in use is null.
  double* const* pages() const { return pages_.data(); }
  // Starts the page of `site` with zeros, and returns it.
  double* add_page(std::uint32_t site);

  // `gradient` is that of the centre's energy by the `offset` to its neighbour. The virial of the
  // part `to_centre` of it goes to the centre, and the rest goes to the neighbour.
  void add_edge(std::uint32_t centre, std::uint32_t neighbor, const Vec3& offset,
                const Vec3& gradient, const Vec3& to_centre = {});
  // This is add_edge() for a caller that has added the forces itself.
  void add_virial(std::uint32_t site, const Vec3& offset, const Vec3& gradient);

  // Adds the sums of the sites in a range of pages to `total`, and may take over their memory.
  // Threads may do this at once for ranges that do not overlap.
  void merge_into(ForceSums& total, std::size_t first_page, std::size_t end_page) const;
  std::size_t page_count() const { return pages_.size(); }

  // Adds the force and the virial of each site to those of its atom.
  void add_to(std::span<const Site> sites, Result& result) const;

 private:
  // A page holds the forces of its sites, and then their virials if those are kept.
  std::size_t page_size() const { return page_sites * (force_width + (keeps_virials_ ? 9 : 0)); }
  double* page_of(std::uint32_t site);

  bool keeps_virials_ = false;
  std::vector<double*> pages_;
  std::vector<Buffer<double>> pool_;
  std::size_t used_ = 0;
};

}  // namespace dpsinter::cpu

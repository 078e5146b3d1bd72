#include "systems/verlet_list.h"

#include <algorithm>

#include "core/threads.h"

namespace dpsinter {

void VerletList::build(const Frame& frame, double rcut) {
  valid_ = valid_ && rcut == rcut_ && follow(frame);
  if (valid_) return;
  rcut_ = rcut;
  search(frame);
  valid_ = true;
}

void VerletList::search(const Frame& frame) {
  ++searches_;
  start_ = {.cell = frame.cell, .positions = frame.positions, .types = frame.types};
  grid_.build(frame, rcut_ + skin_);
  sites_ = grid_.sites();
  centres_ = grid_.centres();
  list_types();
  candidates_.assign(frame.size(), {});
  storage_.resize(std::min<std::size_t>(threads_, centres_.size() / 64 + 1));
  parallel_for(storage_.size(), threads_, [&](std::size_t share) {
    const std::size_t begin = centres_.size() * share / storage_.size();
    const std::size_t end = centres_.size() * (share + 1) / storage_.size();
    std::vector<std::uint32_t>& storage = storage_[share];
    storage.clear();
    std::vector<Neighbor> buffer;
    std::vector<std::size_t> starts = {0};
    for (std::size_t i = begin; i < end; ++i) {
      for (const Neighbor& neighbor : grid_.find(centres_[i], buffer)) {
        storage.push_back(neighbor.site);
      }
      starts.push_back(storage.size());
    }
    for (std::size_t i = 0; i < end - begin; ++i) {
      candidates_[sites_[centres_[begin + i]].atom] =
          std::span(storage).subspan(starts[i], starts[i + 1] - starts[i]);
    }
  });
}

// A pair vector r has become r + strain(r) + the difference of two drifts. So a pair that was left
// out, at rcut + skin or more, is still outside the cutoff while those two stay within the skin.
bool VerletList::follow(const Frame& frame) {
  if (frame.types != start_.types || frame.cell.periodic != start_.cell.periodic) return false;
  const Mat3 inverse = reciprocal(completed_basis(start_.cell));
  Mat3 strain{};  // Row k is what the k-th unit vector gains.
  for (int axis = 0; axis < 3; ++axis) {
    if (!frame.cell.periodic[axis]) continue;
    const Vec3 change = add(frame.cell.vectors[axis], start_.cell.vectors[axis], -1);
    for (int k = 0; k < 3; ++k) strain[k] = add(strain[k], change, inverse[axis][k]);
  }
  const auto deformed = [&](const Vec3& r) { return add(r, combine(strain, r)); };
  const double stretch = norm({norm(strain[0]), norm(strain[1]), norm(strain[2])});
  const double allowed = (skin_ - stretch * (rcut_ + skin_)) / 2;
  if (!(allowed > 0)) return false;

  drift_.resize(frame.size());
  for (const std::uint32_t centre : centres_) {
    const std::size_t atom = sites_[centre].atom;
    drift_[atom] = add(frame.positions[atom], deformed(start_.positions[atom]), -1);
    if (dot(drift_[atom], drift_[atom]) >= allowed * allowed) return false;
  }
  for (std::size_t site = 0; site < sites_.size(); ++site) {
    sites_[site].position = add(deformed(grid_.sites()[site].position), drift_[sites_[site].atom]);
  }
  return true;
}

SiteList VerletList::propose(std::uint32_t centre, std::vector<std::uint32_t>& /*buffer*/) const {
  return {candidates_[sites_[centre].atom]};
}

}  // namespace dpsinter

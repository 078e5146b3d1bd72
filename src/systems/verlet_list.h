// A neighbour list with a skin, kept for as long as successive frames stay close to its first.
#pragma once

#include "systems/neighbor_grid.h"

namespace dpsinter {

class VerletList final : public NeighborSearch {
 public:
  VerletList(double skin, int threads) : skin_(skin), threads_(threads) {}

  void build(const Frame& frame, double rcut) override;

  // How often the list has been made anew.
  std::size_t searches() const { return searches_; }

 private:
  SiteList propose(std::uint32_t centre, std::vector<std::uint32_t>& buffer) const override;
  void search(const Frame& frame);
  bool follow(const Frame& frame);

  double skin_;
  int threads_;
  std::size_t searches_ = 0;
  bool valid_ = false;
  Frame start_;              // The frame of the last search, without parameters or labels.
  NeighborGrid grid_;        // Its sites are where ours were then.
  std::vector<Vec3> drift_;  // Of each atom since then, apart from the cell's deformation.
  std::vector<std::vector<std::uint32_t>> storage_;         // One for each thread.
  std::vector<std::span<const std::uint32_t>> candidates_;  // By atom.
};

}  // namespace dpsinter

// The pairs between a batch of centres and their neighbours of one type.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/cpu/site_sums.h"
#include "engine/cpu/storage.h"

namespace dpsinter::cpu {

template <typename T>
class PairList {
 public:
  void clear();
  // The next row of the batch. Offsets are taken in float64, and only then rounded.
  void add_centre(std::span<const Site> sites, std::uint32_t centre,
                  std::span<const Neighbor> neighbors);

  std::size_t size() const { return size_; }
  std::size_t row_end(std::size_t row) const { return centres_[row].end; }

  // For the kernels, once all centres are in.
  PairArrays<T> arrays();
  // Turns the gradients that Kernels::gradient left into forces.
  void scatter(std::span<const Site> sites, SiteSums& sums) const;

 private:
  struct Centre {
    std::uint32_t site;
    std::size_t end;  // Of its pairs.
  };

  std::size_t size_ = 0;
  std::vector<Centre> centres_;
  std::vector<std::uint32_t> site_;
  Buffer<T> x_, y_, z_;
  Buffer<T> derived_;  // Every other array of PairArrays.
};

}  // namespace dpsinter::cpu

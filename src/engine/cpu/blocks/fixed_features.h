// Part of a centre's features does not depend on where its neighbours are: the part of its empty
// slots, and that of neighbours which only take a slot.
#pragma once

#include <functional>
#include <vector>

#include "engine/cpu/storage.h"
#include "model/block.h"
#include "systems/edge_batch.h"

namespace dpsinter::cpu {

template <typename T>
class FixedFeatures {
 public:
  // A change is what one neighbour adds wherever it is, as [4][channel], or empty for nothing.
  using Change = std::vector<double> (*)(const Block&, std::size_t centre, std::size_t neighbor);

  FixedFeatures(const Block& block, const Kernels<T>& kernels, Change change)
      : block_(block), kernels_(kernels), change_(change), of_centre_(block.ntypes) {}

  void prepare(const std::vector<std::size_t>& types);
  // Sets the features of each centre of the batch to their fixed part.
  void start(std::size_t type, const EdgeBatch<T>& edges, Rows<T> features) const;

 private:
  struct OfCentre {
    // The vacuum is the features of an atom that has no neighbours.
    Buffer<T> vacuum;
    // The changes are indexed by the neighbour's type, and are empty for nothing.
    std::vector<Buffer<T>> changes;
  };

  Buffer<T> four_rows(const std::vector<double>& values) const;

  const Block& block_;
  const Kernels<T>& kernels_;
  Change change_;
  std::vector<OfCentre> of_centre_;
};

}  // namespace dpsinter::cpu

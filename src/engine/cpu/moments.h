// What the families that are made of T share: its constant part, and the way from T to the
// descriptor and back.
#pragma once

#include <vector>

#include "engine/cpu/packed_function.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::cpu {

template <typename T>
class MomentDescriptor : public Descriptor<T> {
 public:
  // With no axes the descriptor is T₀ itself.
  MomentDescriptor(const Block& own, const DescriptorContext<T>& context, std::size_t axes,
                   bool appends_type);

  std::vector<std::size_t> columns() const override;
  void prepare(const std::vector<std::size_t>& types, int threads) override;

  // Selects a centre's neighbours, and starts its four rows of T with what does not depend on
  // where they are. Returns whether any were dropped.
  bool start(std::span<const Site> sites, std::uint32_t centre, std::span<const Neighbor> neighbors,
             NeighborSelection& selection, Rows<T> t) const;
  // Each for one centre.
  void forward(std::size_t type, Rows<T> t, T* descriptor) const;
  void backward(Rows<T> t, const T* by_descriptor, Rows<T> by_t) const;

  const Block& block;
  const Kernels<T>& kernels;
  PackedFunctions<T> functions;

 protected:
  // What each neighbour of a type adds to T wherever it is: [4][channel], or empty for nothing.
  virtual std::vector<double> fixed_change(std::size_t centre, std::size_t neighbor) const;

 private:
  struct Change {
    std::size_t type;
    Buffer<T> rows;
  };

  Buffer<T> four_rows(const std::vector<double>& values) const;

  std::size_t axes_;
  std::size_t product_columns_;
  std::size_t type_columns_;
  // By centre type.
  std::vector<Buffer<T>> vacuum_;
  std::vector<std::vector<Change>> changes_;
};

}  // namespace dpsinter::cpu

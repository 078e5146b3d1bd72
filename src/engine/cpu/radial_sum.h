// What the neighbours of one type add to T, and the way back to their pair vectors.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/cpu/packed_function.h"
#include "engine/cpu/pair_list.h"

namespace dpsinter::cpu {

// Pairs take one of three ways, which agree within the table's error:
//
// - In the crowded intervals near the cutoff, each centre's pairs are first summed into moments
//   Σ weight · t^power. One matrix product with the table then serves them all, so the cost of a
//   pair does not depend on the number of channels.
// - In intervals that hold less than about one pair per centre, each pair reads the table itself.
// - Beyond the table, or with none, each pair goes through the embedding.
template <typename T>
class RadialSum {
 public:
  // One thread's pairs, kept between the two passes.
  struct Pairs {
    PairList<T> list;
    PairArrays<T> arrays;
    std::vector<TablePlace<T>> places;
    std::size_t crowded = 0;  // The number of intervals that go by moments.
    std::vector<std::uint32_t> sparse;
    std::vector<std::uint32_t> beyond;
  };
  // One thread's scratch space.
  struct Work {
    std::vector<std::size_t> counts;
    std::vector<std::uint32_t> single;
    Buffer<T> moments;
    Buffer<T> by_moment;
    typename PackedFunction<T>::Work function;
  };

  RadialSum(const Kernels<T>& kernels, const Block& block, const PackedFunction<T>& function)
      : kernels_(&kernels), block_(&block), function_(function), table_(function.table()) {}

  // `t` and `by_t` have four rows for each of the `rows` centres.
  void forward(Pairs& pairs, std::size_t rows, Rows<T> t, Work& work) const;
  // Leaves the gradients in the list, ready to scatter.
  void backward(Pairs& pairs, std::size_t rows, Rows<T> by_t, Work& work) const;

 private:
  // The rows of T that it adds to: without g, only the first.
  std::size_t components() const { return function_.parts() == 1 ? 1 : 4; }
  void choose_ways(Pairs& pairs, std::size_t rows, Work& work) const;
  // Calls use(pair, rows) for each pair outside the crowded intervals. The rows are f and g, and
  // with `slopes` then also theirs.
  template <typename Use>
  void for_single_pairs(const Pairs& pairs, bool slopes, Work& work, Use use) const;

  const Kernels<T>* kernels_;
  const Block* block_;
  const PackedFunction<T>& function_;
  const PackedTable<T>& table_;
};

}  // namespace dpsinter::cpu

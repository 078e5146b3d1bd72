// The functions of pairs of types, each with its table and its embedding, ready for the kernels.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include "engine/cpu/blocks/encoder.h"
#include "engine/cpu/packed_embedding.h"
#include "engine/cpu/packed_table.h"
#include "model/pair_function.h"

namespace dpsinter::cpu {

template <typename T>
class PackedFunction {
 public:
  struct Work {
    Buffer<T> parts;
    typename PackedEmbedding<T>::Work embedding;
  };

  // Refers to the embedding. `table` may be null.
  PackedFunction(const Kernels<T>& kernels, PairFunction function,
                 const PackedEmbedding<T>& embedding, const Spline* table, TableUse use);

  const PackedTable<T>& table() const { return table_; }
  std::size_t parts() const { return function_.parts.size(); }

  // Both give four rows: those of two parts, and with `slopes` then also theirs. A part that the
  // function lacks is zero.
  Rows<T> from_table(const TablePlace<T>& place, bool slopes, Work& work) const;
  // Calls use(i, rows) for each i below `count`, with z(i) through the embedding.
  template <typename Variable, typename Use>
  void from_embedding(std::size_t count, Variable z, bool slopes, Work& work, Use use) const {
    if (!function_.projection.empty()) {
      for (std::size_t i = 0; i < count; ++i) use(i, project(z(i), work));
      return;
    }
    for (std::size_t first = 0; first < count; first += run) {
      const std::size_t size = std::min(run, count - first);
      std::array<PairFunction::Point, run> points{};
      for (std::size_t i = 0; i < size; ++i) points[i] = function_.at(z(first + i));
      const Rows<T> embedded = embed({points.data(), size}, slopes, work);
      for (std::size_t i = 0; i < size; ++i)
        use(first + i, shape(points[i], embedded[i], slopes ? embedded[size + i] : nullptr, work));
    }
  }

 private:
  // Pairs go through the embedding in runs that stay in the first-level cache.
  static constexpr std::size_t run = 24;

  Rows<T> blank_rows(Work& work) const;
  // In float64, because a projection takes small differences of the embedding's outputs.
  Rows<T> project(double z, Work& work) const;
  Rows<T> embed(std::span<const PairFunction::Point> points, bool slopes, Work& work) const;
  Rows<T> shape(const PairFunction::Point& point, T* value, T* slope, Work& work) const;

  const Kernels<T>* kernels_;
  PairFunction function_;
  std::size_t channels_;
  const PackedEmbedding<T>* embedding_;
  PackedTable<T> table_;
  Buffer<T> offset_;
  Buffer<T> gate_;
};

// Those of one block. They are made when their types are first met, so unused elements cost
// nothing.
template <typename T>
class PackedFunctions {
 public:
  PackedFunctions(const Block& block, const EncoderContext<T>& context, TableUse use)
      : block_(block), context_(context), use_(use), own_(block), sharing_(block) {}

  // Takes the types of a frame. They alone decide which tables it gets, whatever came before.
  void prepare(const std::vector<std::size_t>& types, int threads);

  // Returns null for a pair that has no function. Both types must be among the prepared ones.
  const PackedFunction<T>* find(std::size_t centre, std::size_t neighbor) const {
    return (shares_ ? sharing_ : own_).functions[centre * block_.ntypes + neighbor].get();
  }

 private:
  struct Set {
    explicit Set(const Block& block)
        : embeddings(block.embeddings.size()), functions(block.pairs.size()) {}

    std::vector<std::optional<PackedEmbedding<T>>> embeddings;
    std::vector<std::unique_ptr<PackedFunction<T>>> functions;
  };

  void limit_own_tables();

  const Block& block_;
  EncoderContext<T> context_;
  TableUse use_;
  // In the first set each pair has a table of its own. In the second the embedding has one for all.
  Set own_;
  Set sharing_;
  bool shares_ = false;
};

}  // namespace dpsinter::cpu

// G(x) and its slope for a run of pairs, straight from the embedding.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "engine/cpu/packed_layer.h"
#include "model/block.h"

namespace dpsinter::cpu {

template <typename T>
class PackedEmbedding {
 public:
  struct Work {
    Buffer<T> current;
    Buffer<T> next;
    Buffer<T> slopes;
  };

  // The object refers to `embedding`. A `table` of a network stands in for it as far as it reaches.
  PackedEmbedding(const Kernels<T>& kernels, const Embedding& embedding,
                  std::optional<Spline> table);

  // Row j is G(x[j]), and with `slopes`, row x.size() + j is its derivative. `rest` has the
  // network's other inputs. The rows lie in `work`.
  Rows<T> sample(std::span<const double> x, std::span<const double> rest, bool slopes,
                 Work& work) const;

 private:
  Rows<T> sample_spline(const Spline& spline, std::span<const double> x, Work& work) const;

  const Kernels<T>* kernels_;
  std::vector<PackedLayer<T>> layers_;
  const Spline* spline_;
  std::optional<Spline> table_;
  // The coefficients of the spline or the table are [interval][power], each a padded row.
  Buffer<T> coefficients_;
};

}  // namespace dpsinter::cpu

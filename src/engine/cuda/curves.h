// One block's curves and tables, as a centre of one type sees them on the device.
#pragma once

#include <optional>

#include "engine/cuda/memory.h"
#include "model/block.h"

namespace dpsinter::cuda {

// The two types of the curve with this number in Terms::curves.
std::pair<std::size_t, std::size_t> types_of_curve(const Block& block, std::size_t centre,
                                                   std::size_t curve);

template <typename T>
class Curves {
 public:
  // `splines` has an entry for each of the block's pairs. Only neighbours of `types` can be met.
  Curves(Device& device, const Block& block, std::size_t centre, std::span<const std::size_t> types,
         std::span<const std::optional<Spline>> splines, bool trains);

  Tables<T> tables{};  // All but the slots and their vectors.
  std::size_t count;
  // [moment][channel], for T₀ and for the three others. The second may be empty.
  Matrix<T> scalar_coefficients, vector_coefficients;

 private:
  Pool pool_;
};

}  // namespace dpsinter::cuda

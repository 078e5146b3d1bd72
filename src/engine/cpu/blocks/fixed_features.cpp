#include "engine/cpu/blocks/fixed_features.h"

#include <algorithm>

#include "model/slots.h"

namespace dpsinter::cpu {

template <typename T>
Buffer<T> FixedFeatures<T>::four_rows(const std::vector<double>& values) const {
  Buffer<T> buffer;
  if (values.empty()) return buffer;
  const Rows<T> rows = rows_in(buffer, 4, block_.channels);
  for (std::size_t k = 0; k < 4; ++k)
    std::copy_n(&values[k * block_.channels], block_.channels, rows[k]);
  return buffer;
}

template <typename T>
void FixedFeatures<T>::prepare(const std::vector<std::size_t>& types) {
  for (const std::size_t centre : types) {
    OfCentre& own = of_centre_[centre];
    if (own.vacuum.empty()) own.vacuum = four_rows(vacuum_sums(block_, centre));
    own.changes.resize(block_.ntypes);
    for (const std::size_t neighbor : types) {
      Buffer<T>& change = own.changes[neighbor];
      if (change.empty()) change = four_rows(change_(block_, centre, neighbor));
    }
  }
}

template <typename T>
void FixedFeatures<T>::start(std::size_t type, const EdgeBatch<T>& edges, Rows<T> features) const {
  const OfCentre& own = of_centre_[type];
  // This is a copy, with wider vectors than the compiler may assume.
  for (std::size_t row = 0; row < round_up(edges.rows(), tile_centres); ++row)
    kernels_.blend(1, own.vacuum.data(), 0, own.vacuum.data(), own.vacuum.size(),
                   features[4 * row]);
  for (const std::size_t neighbor : edges.types()) {
    const Buffer<T>& change = own.changes[neighbor];
    if (change.empty()) continue;
    for (std::size_t row = 0; row < edges.rows(); ++row) {
      const auto count = static_cast<T>(edges.of_type(neighbor).count(row));
      kernels_.blend(1, features[4 * row], count, change.data(), change.size(), features[4 * row]);
    }
  }
}

template class FixedFeatures<float>;
template class FixedFeatures<double>;

}  // namespace dpsinter::cpu

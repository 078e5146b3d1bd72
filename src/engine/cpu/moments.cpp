#include "engine/cpu/moments.h"

#include <algorithm>

#include "model/slots.h"

namespace dpsinter::cpu {

template <typename T>
MomentDescriptor<T>::MomentDescriptor(const Block& own, const DescriptorContext<T>& context,
                                      std::size_t axes, bool appends_type)
    : block(own),
      kernels(context.kernels),
      functions(own, context),
      axes_(axes),
      product_columns_(axis_start(axes == 0 ? 0 : axes - 1, own.channels) + own.channels),
      type_columns_(appends_type ? own.types.width() : 0),
      vacuum_(own.ntypes),
      changes_(own.ntypes) {}

template <typename T>
std::vector<std::size_t> MomentDescriptor<T>::columns() const {
  std::vector<std::size_t> columns;
  for (std::size_t m = 0; m < block.channels; ++m) {
    for (std::size_t a = 0; a < std::max<std::size_t>(axes_, 1); ++a)
      columns.push_back(axis_start(std::min(m, a), block.channels) + std::max(m, a));
  }
  for (std::size_t i = 0; i < type_columns_; ++i) columns.push_back(product_columns_ + i);
  return columns;
}

template <typename T>
Buffer<T> MomentDescriptor<T>::four_rows(const std::vector<double>& values) const {
  Buffer<T> buffer;
  const Rows<T> rows = rows_in(buffer, 4, block.channels);
  for (std::size_t k = 0; k < 4; ++k)
    std::copy_n(&values[k * block.channels], block.channels, rows[k]);
  return buffer;
}

template <typename T>
std::vector<double> MomentDescriptor<T>::fixed_change(std::size_t centre,
                                                      std::size_t neighbor) const {
  return exclusion_change(block, centre, neighbor);
}

template <typename T>
void MomentDescriptor<T>::prepare(const std::vector<std::size_t>& types, int threads) {
  functions.prepare(types, threads);
  for (const std::size_t centre : types) {
    if (vacuum_[centre].empty()) vacuum_[centre] = four_rows(vacuum_sums(block, centre));
    changes_[centre].clear();
    for (const std::size_t neighbor : functions.types()) {
      const std::vector<double> change = fixed_change(centre, neighbor);
      if (!change.empty()) changes_[centre].push_back({neighbor, four_rows(change)});
    }
  }
}

template <typename T>
bool MomentDescriptor<T>::start(std::span<const Site> sites, std::uint32_t centre,
                                std::span<const Neighbor> neighbors, NeighborSelection& selection,
                                Rows<T> t) const {
  const bool dropped =
      selection.select(sites, centre, neighbors, block.range(), block.sel, block.ntypes);
  std::ranges::copy(vacuum_[sites[centre].type], t.data);
  for (const Change& change : changes_[sites[centre].type]) {
    const auto count = static_cast<T>(selection.of_type(change.type).size());
    kernels.blend(1, t.data, count, change.rows.data(), change.rows.size(), t.data);
  }
  return dropped;
}

template <typename T>
void MomentDescriptor<T>::forward(std::size_t type, Rows<T> t, T* descriptor) const {
  if (axes_ == 0) {
    std::copy_n(t[0], block.channels, descriptor);
  } else {
    kernels.describe(t, block.channels, axes_, descriptor);
  }
  for (std::size_t i = 0; i < type_columns_; ++i)
    descriptor[product_columns_ + i] = static_cast<T>(block.types.values[type * type_columns_ + i]);
}

template <typename T>
void MomentDescriptor<T>::backward(Rows<T> t, const T* by_descriptor, Rows<T> by_t) const {
  if (axes_ == 0) {
    std::fill(std::copy_n(by_descriptor, block.channels, by_t[0]), by_t[4], T{0});
  } else {
    kernels.describe_back(t, by_descriptor, block.channels, axes_, by_t);
  }
}

template class MomentDescriptor<float>;
template class MomentDescriptor<double>;

}  // namespace dpsinter::cpu

#include "engine/cpu/novelty_score.h"

#include <algorithm>

#include "model/novelty.h"

namespace dpsinter::cpu {

template <typename T>
NoveltyScore<T>::NoveltyScore(const Kernels<T>& kernels, const Model& model, std::size_t type,
                              std::span<const std::size_t> column_of)
    : kernels_(kernels),
      region_(model.guard.value().regions[type]),
      closest_(std::span(model.guard.value().closest.values).subspan(type * model.ntypes)),
      parameter_columns_(column_of.last(region_.low.size())),
      centre_(
          padded_row<T>(region_.centre.size(), [&](std::size_t i) { return region_.centre[i]; })) {
  const std::size_t width = region_.centre.size();
  const std::size_t columns = std::ranges::max(column_of.first(model.descriptor_size())) + 1;
  std::vector<double> folded(columns * width);
  for (std::size_t i = 0; i < region_.axes.size(); ++i)
    folded[column_of[i / width] * width + i % width] += region_.axes[i];
  axes_ = {kernels, columns, width,
           [&](std::size_t column, std::size_t axis) { return folded[column * width + axis]; }};
  transposed_ = {kernels, width, columns, [&](std::size_t axis, std::size_t column) {
                   return folded[column * width + axis];
                 }};
}

template <typename T>
template <typename Use>
void NoveltyScore<T>::for_close_pairs(const EdgeBatch<T>& edges, Work& work, Use use) const {
  for (const std::size_t type : edges.types()) {
    const EdgeList<T>& list = edges.of_type(type);
    if (work.picked.size() < list.size()) work.picked.resize(2 * list.size());
    const double closest = closest_[type];
    const std::size_t count =
        kernels_.pick_close(list.x.data(), list.y.data(), list.z.data(), list.size(),
                            static_cast<T>(closest * closest), work.picked.data());
    std::size_t row = 0;
    for (const std::uint32_t edge : std::span(work.picked).first(count)) {
      while (list.starts[row + 1] <= edge) ++row;
      const Vec3 offset = list.offset(edge);
      use(row, list.site[edge], offset, close_pair_novelty(dot(offset, offset), closest));
    }
  }
}

template <typename T>
void NoveltyScore<T>::forward(Rows<T> input, const EdgeBatch<T>& edges, std::span<double> novelty,
                              Work& work) const {
  const std::size_t rows = novelty.size();
  const Rows<T> offsets = rows_in(work.offsets, rows, region_.centre.size());
  kernels_.multiply(axes_.product(input, offsets, rows));
  kernels_.centre_rows(offsets, centre_.data(), rows, region_.centre.size(), novelty.data());
  for_close_pairs(edges, work, [&](std::size_t row, std::uint32_t, const Vec3&, NoveltyTerm term) {
    novelty[row] += term.value;
  });
  for (std::size_t i = 0; i < parameter_columns_.size(); ++i) {
    for (std::size_t row = 0; row < rows; ++row)
      novelty[row] +=
          parameter_novelty(input[row][parameter_columns_[i]], region_.low[i], region_.high[i]);
  }
}

template <typename T>
void NoveltyScore<T>::backward(std::span<const double> grad_novelty, const EdgeBatch<T>& edges,
                               Rows<T> grad_input, ForceSums& forces, Work& work) const {
  const std::size_t rows = grad_novelty.size();
  const std::size_t width = region_.centre.size();
  const Rows<T> offsets = rows_in(work.offsets, rows, width);
  for (std::size_t row = 0; row < rows; ++row)
    kernels_.blend(static_cast<T>(2 * grad_novelty[row]), offsets[row], 0, offsets[row], width,
                   offsets[row]);
  Product<T> product = transposed_.product(offsets, grad_input, rows);
  product.accumulate = true;
  kernels_.multiply(product);
  for_close_pairs(edges, work,
                  [&](std::size_t row, std::uint32_t site, const Vec3& offset, NoveltyTerm term) {
                    forces.add_edge(edges.centres()[row], site, offset,
                                    scaled(offset, 2 * grad_novelty[row] * term.slope));
                  });
}

template class NoveltyScore<float>;
template class NoveltyScore<double>;

}  // namespace dpsinter::cpu

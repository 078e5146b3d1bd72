#include "engine/cpu/blocks/attention_layer.h"

namespace dpsinter::cpu {
namespace {

template <typename T>
Buffer<T> row_of(const Array& array) {
  return padded_row<T>(array.size(), [&](std::size_t i) { return array[i]; });
}

}  // namespace

template <typename T>
PackedAttention<T>::Linear::Linear(const Kernels<T>& kernels, const Layer& layer)
    : matrix(kernels, layer.inputs(), layer.outputs(),
             [&](std::size_t in, std::size_t out) {
               return layer.weight[in * layer.outputs() + out];
             }),
      transposed(kernels, layer.outputs(), layer.inputs(),
                 [&](std::size_t out, std::size_t in) {
                   return layer.weight[in * layer.outputs() + out];
                 }),
      bias(row_of<T>(layer.bias)) {}

template <typename T>
PackedAttention<T>::PackedAttention(const Kernels<T>& kernels, const SeAtten& family,
                                    const AttentionLayer& layer)
    : kernels_(&kernels),
      family_(&family),
      channels_(layer.query.inputs()),
      hidden_(layer.query.outputs()),
      projections_{{{kernels, layer.query}, {kernels, layer.key}, {kernels, layer.value}}},
      out_(kernels, layer.out),
      scale_(row_of<T>(layer.scale)),
      shift_(row_of<T>(layer.shift)),
      ones_(padded_row<T>(channels_, [](std::size_t) { return 1; })) {}

template <typename T>
void PackedAttention<T>::add_product(Product<T> product) const {
  product.accumulate = true;
  kernels_->multiply(product);
}

template <typename T>
LayerNorm<T> PackedAttention<T>::norm_of(Kept& kept, std::size_t count) const {
  return {.width = channels_,
          .epsilon = static_cast<T>(family_->norm_epsilon),
          .bias = out_.bias.data(),
          .scale = scale_.data(),
          .shift = shift_.data(),
          .ones = ones_.data(),
          .standard = rows_in(kept.standard, count, channels_),
          .inverse = rows_in(kept.inverse_norms, 4, count)[3]};
}

template <typename T>
void PackedAttention<T>::forward(const AttentionGeometry<T>& around, Rows<T> x, Kept& kept,
                                 Work& work) const {
  const std::size_t count = around.count;
  const Rows<T> inverse = rows_in(kept.inverse_norms, 4, count);
  const auto least = static_cast<T>(family_->normalize ? family_->least_norm : 0);
  std::array<Rows<T>, 3> projected;
  for (std::size_t part = 0; part < 3; ++part) {
    projected[part] = rows_in(kept.projections[part], count, hidden_);
    kernels_->multiply(projections_[part].matrix.product(x, projected[part], count));
    kernels_->normalize(projected[part], count, hidden_, projections_[part].bias.data(), least,
                        inverse[part]);
  }
  const auto [query, key, value] = projected;
  const Rows<T> product = rows_in(kept.product, count, count);
  const Rows<T> attention = rows_in(kept.attention, count, count);
  const Rows<T> mixed = rows_in(work.mixed, count, hidden_);
  work.packed.repack(*kernels_, key, hidden_, count, /*transpose=*/true);
  kernels_->multiply(work.packed.product(query, product, count));
  kernels_->attend(around, product, rows_in(kept.softmax, count, count), attention);
  work.packed.repack(*kernels_, value, count, hidden_, false);
  kernels_->multiply(work.packed.product(attention, mixed, count));
  add_product(out_.matrix.product(mixed, x, count));
  kernels_->layer_norm(norm_of(kept, count), x, count);
}

template <typename T>
void PackedAttention<T>::backward(const AttentionGeometry<T>& around, Rows<T> by_x,
                                  Rows<T> by_pairs, Kept& kept, Work& work) const {
  const std::size_t count = around.count;
  const auto projected = [&](std::size_t part) {
    return rows_in(kept.projections[part], count, hidden_);
  };
  const auto square = [&](Buffer<T>& buffer) { return rows_in(buffer, count, count); };
  const Rows<T> by_mixed = rows_in(work.mixed, count, hidden_);
  const Rows<T> by_product = square(work.by_product);
  kernels_->layer_norm_back(norm_of(kept, count), by_x, count);
  kernels_->multiply(out_.transposed.product(by_x, by_mixed, count));
  work.packed.repack(*kernels_, projected(2), hidden_, count, /*transpose=*/true);
  kernels_->multiply(work.packed.product(by_mixed, by_product, count));
  kernels_->attend_back(around, square(kept.product), square(kept.softmax), by_product, by_pairs);

  // The gradient by a projection is a square matrix, or its transpose, times `right`.
  const auto add_back = [&](std::size_t part, Rows<T> left, bool transposed, Rows<T> right) {
    const Rows<T> by = rows_in(work.by_projection, count, hidden_);
    work.packed.repack(*kernels_, right, count, hidden_, false);
    Product<T> product = work.packed.product(left, by, count);
    if (transposed) product.layout = Layout::transposed;
    kernels_->multiply(product);
    if (family_->normalize) {
      kernels_->normalize_back(projected(part), by, count, hidden_,
                               rows_in(kept.inverse_norms, 4, count)[part]);
    }
    add_product(projections_[part].transposed.product(by, by_x, count));
  };
  add_back(2, square(kept.attention), true, by_mixed);
  add_back(1, by_product, true, projected(0));
  add_back(0, by_product, false, projected(1));
}

template class PackedAttention<float>;
template class PackedAttention<double>;

}  // namespace dpsinter::cpu

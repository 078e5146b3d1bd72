#include "engine/cpu/packed_embedding.h"

#include <algorithm>

namespace dpsinter::cpu {

template <typename T>
PackedEmbedding<T>::PackedEmbedding(const Kernels<T>& kernels, const Embedding& embedding,
                                    std::optional<Spline> table)
    : kernels_(&kernels), spline_(std::get_if<Spline>(&embedding)), table_(std::move(table)) {
  if (const Spline* spline = table_ ? &*table_ : spline_) {
    const std::size_t count = spline->intervals() * spline->order();
    const std::size_t channels = spline->channels();
    const Rows<T> rows = rows_in(coefficients_, count, channels);
    for (std::size_t row = 0; row < count; ++row) {
      std::copy_n(&spline->coefficients.values[row * channels], channels, rows[row]);
    }
  }
  if (spline_ != nullptr) return;
  for (const Layer& layer : std::get<Network>(embedding).layers) {
    layers_.emplace_back(kernels, layer, layer.inputs(), [&](std::size_t in, std::size_t out) {
      return layer.weight[in * layer.outputs() + out];
    });
  }
}

template <typename T>
Rows<T> PackedEmbedding<T>::sample(std::span<const double> x, std::span<const double> rest,
                                   bool slopes, Work& work) const {
  if (spline_ != nullptr) return sample_spline(*spline_, x, work);
  const auto in_table = [&](double one) {
    return one >= table_->knots[0] && one < table_->upper();
  };
  if (table_ && std::ranges::all_of(x, in_table)) return sample_spline(*table_, x, work);

  // Tangents go through the same products as values, in the rows below them.
  const std::size_t count = x.size();
  const std::size_t rows = slopes ? 2 * count : count;
  Rows<T> in = rows_in(work.current, rows, 1 + rest.size());
  std::fill_n(in.data, rows * in.stride, T{0});
  for (std::size_t row = 0; row < rows; ++row)
    in[row][0] = row < count ? static_cast<T>(x[row]) : 1;
  for (std::size_t row = 0; row < count; ++row) std::ranges::copy(rest, in[row] + 1);
  for (const PackedLayer<T>& layer : layers_) {
    const Rows<T> out = rows_in(work.next, rows, layer.outputs);
    const Rows<T> slope = rows_in(work.slopes, count, layer.outputs);
    kernels_->multiply(layer.matrix.product(in, out, rows));
    layer.activate(out, slope, count);
    if (slopes) kernels_->scale_rows(out.from_row(count), slope, count, layer.outputs);
    layer.add_residual(in, out, rows);
    work.current.swap(work.next);
    in = out;
  }
  return in;
}

template <typename T>
Rows<T> PackedEmbedding<T>::sample_spline(const Spline& spline, std::span<const double> x,
                                          Work& work) const {
  const std::size_t channels = spline.channels();
  const std::size_t order = spline.order();
  const Rows<const T> coefficients{coefficients_.data(), row_stride(channels)};
  const Rows<T> value = rows_in(work.current, 2 * x.size(), channels);
  const Rows<T> slope = value.from_row(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) {
    const Spline::Place place = spline.locate(x[j]);
    kernels_->polynomial(coefficients.from_row(place.interval * order), order, channels,
                         static_cast<T>(place.t), static_cast<T>(place.scale), value[j], slope[j]);
    if (place.beyond == 0) continue;
    kernels_->blend(1, value[j], static_cast<T>(place.beyond), slope[j], channels, value[j]);
  }
  return value;
}

template class PackedEmbedding<float>;
template class PackedEmbedding<double>;

}  // namespace dpsinter::cpu

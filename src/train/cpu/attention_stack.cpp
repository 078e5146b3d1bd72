#include "train/cpu/attention_stack.h"

namespace dpsinter::train {

template <typename T, bool kMoving>
auto AttentionStack<T, kMoving>::inner(Row a, Row b, std::size_t width) const -> Number {
  const auto dot = loaded_.kernels->dot;
  return {dot(a.value, b.value, width),
          kMoving ? dot(a.value, b.tangent, width) + dot(a.tangent, b.value, width) : 0};
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::add_product(const Sheet& a, bool a_transposed, const Sheet& b,
                                             bool b_transposed, Sheet& c, Extent extent) {
  const auto add = [&](const Matrix<T>& left, const Matrix<T>& right, Matrix<T>& out) {
    multiplier_.add({left.view(), a_transposed}, {right.view(), b_transposed}, out.view(), extent);
  };
  add(a.value, b.value, c.value);
  if (!kMoving) return;
  add(a.value, b.tangent, c.tangent);
  add(a.tangent, b.value, c.tangent);
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::add_linear(const cpu::PackedMatrix<T>& matrix, const Sheet& from,
                                            Sheet& to) {
  const auto add = [&](const Matrix<T>& in, Matrix<T>& out) {
    cpu::Product<T> product = matrix.product(in.view(), out.view(), count());
    product.accumulate = true;
    loaded_.kernels->multiply(product);
  };
  add(from.value, to.value);
  if (kMoving) add(from.tangent, to.tangent);
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::add_linear_back(const LoadedLayer<T>& layer, const Sheet& input,
                                                 const Sheet& by, Sheet& by_input, T* gradient) {
  add_linear(layer.transposed, by, by_input);
  if (!kMoving) return;
  const std::size_t outputs = layer.layer->outputs();
  const Rows<T> by_weight{gradient + layer.weight_at, outputs};
  const Extent extent{layer.layer->inputs(), count(), outputs};
  multiplier_.add({input.value.view(), true}, {by.tangent.view()}, by_weight, extent);
  multiplier_.add({input.tangent.view(), true}, {by.value.view()}, by_weight, extent);
  for (std::size_t row = 0; row < by.tangent.rows(); ++row)
    add_scaled<T>(gradient + layer.bias_at, by.tangent[row], 1, outputs);
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::project(const LoadedLayer<T>& layer, std::size_t part,
                                         Kept& kept) {
  const std::size_t width = layer.layer->outputs();
  const auto least = static_cast<T>(family_.least_norm);
  Sheet& out = kept.projected[part];
  out.clear(count(), width);
  add_linear(layer.matrix, x, out);
  kept.inverse[part].resize(count());
  kept.unit[part].resize(count());
  for (std::size_t i = 0; i < count(); ++i) {
    const Row row = out[i];
    add_scaled<T>(row.value, layer.bias.data(), 1, width);
    if (!family_.normalize) continue;
    const Number square = inner(row, row, width);
    kept.unit[part][i] = std::sqrt(square.value) > least;
    const Number inverse = kept.unit[part][i] ? square.inverse_root() : Number{1 / least};
    kept.inverse[part][i] = inverse;
#pragma omp simd
    for (std::size_t m = 0; m < width; ++m) row.set(m, row[m] * inverse);
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::project_back(std::size_t part, const Kept& kept, Sheet& by) const {
  const std::size_t width = by.value.columns();
  for (std::size_t i = 0; i < count() && family_.normalize; ++i) {
    const Row row = by[i];
    const Row vector = kept.projected[part][i];
    const Number along = kept.unit[part][i] ? inner(row, vector, width) : Number{};
    const Number inverse = kept.inverse[part][i];
#pragma omp simd
    for (std::size_t m = 0; m < width; ++m) row.set(m, (row[m] - along * vector[m]) * inverse);
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::set_geometry() {
  const std::size_t n = count();
  angle_.clear(n, n);
  weight_.clear(n, n);
  add_product(pairs, true, pairs, false, angle_, {n, 3, n});
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t j = 0; j < n; ++j) weight_[i].set(j, pairs[3][i] * pairs[3][j]);
    if (family_.mask_diagonal) angle_[i].set(i, {});
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::geometry_back() {
  const std::size_t n = count();
  by_pairs.clear(4, n);
  for (std::size_t i = 0; i < n; ++i) {
    if (family_.mask_diagonal) by_angle_[i].set(i, {});
    for (std::size_t k = 0; k < 4; ++k) {
      const Row by = k < 3 ? by_angle_[i] : by_weight_[i];
      by_pairs[k].value[i] += inner(by, pairs[k], n).value;
      add_scaled(by_pairs[k].value, by.value, pairs[k].value[i], n);
    }
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::attend(Kept& kept) {
  const std::size_t n = count();
  const auto scale = static_cast<T>(family_.score_scale);
  const auto shift = static_cast<T>(SeAtten::score_shift);
  const auto silent = static_cast<T>(family_.smooth ? loaded_.block->sel[0] - n : 0);
  kept.softmax.clear(n, n);
  kept.attention.clear(n, n);
  for (std::size_t i = 0; i < n; ++i) {
    const Row product = kept.product[i];
    const Row softmax = kept.softmax[i];
    const Row attention = kept.attention[i];
    const Row weight = weight_[i];
    const Row angle = angle_[i];
    // Less `shift`, which keeps the important logits small and so exact.
#pragma omp simd
    for (std::size_t j = 0; j < n; ++j)
      softmax.set(j, product[j] * weight[j] * scale + (weight[j] + T{-1}) * shift);
    T top = *std::max_element(softmax.value, softmax.value + n);
    if (silent > 0) top = std::max(top, -shift);
    Number total{silent > 0 ? silent * std::exp(-shift - top) : 0};
    for (std::size_t j = 0; j < n; ++j) {
      softmax.set(j, (softmax[j] + -top).exp());
      total += softmax[j];
    }
    const Number inverse = total.inverse();
#pragma omp simd
    for (std::size_t j = 0; j < n; ++j) {
      const Number p = softmax[j] * inverse;
      softmax.set(j, p);
      attention.set(j, p * weight[j] * angle[j]);
    }
  }
}

// From the gradient by the attention to that by the products of queries and keys.
template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::attend_back(const Kept& kept, Sheet& by) {
  const std::size_t n = count();
  const auto scale = static_cast<T>(family_.score_scale);
  const auto shift = static_cast<T>(SeAtten::score_shift);
  for (std::size_t i = 0; i < n; ++i) {
    const Row row = by[i];
    const Row product = kept.product[i];
    const Row softmax = kept.softmax[i];
    const Row weight = weight_[i];
    const Row angle = angle_[i];
    T* by_weight = kMoving ? nullptr : by_weight_.value[i];
    T* by_angle = kMoving ? nullptr : by_angle_.value[i];
    const Number expected = inner(row, kept.attention[i], n);
#pragma omp simd
    for (std::size_t j = 0; j < n; ++j) {
      const Number by_both = row[j] * softmax[j];
      const Number by_logit = by_both * weight[j] * angle[j] - softmax[j] * expected;
      row.set(j, by_logit * weight[j] * scale);
      if constexpr (!kMoving) {
        by_weight[j] += (by_both * angle[j] + by_logit * (product[j] * scale + shift)).value;
        by_angle[j] += (by_both * weight[j]).value;
      }
    }
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::layer_norm(std::size_t index, Kept& kept) {
  const std::size_t width = x.value.columns();
  const T share = T{1} / static_cast<T>(width);
  const T* scale = loaded_.weights + loaded_.layout->offset(family_.layers[index].scale);
  const T* shift = loaded_.weights + loaded_.layout->offset(family_.layers[index].shift);
  kept.standard.clear(x.value.rows(), width);
  kept.inverse[3].resize(x.value.rows());
  for (std::size_t i = 0; i < x.value.rows(); ++i) {
    const Row row = x[i];
    const Row standard = kept.standard[i];
    add_scaled<T>(row.value, loaded_.attention[index][3].bias.data(), 1, width);
    Number sum;
    for (std::size_t m = 0; m < width; ++m) sum += row[m];
#pragma omp simd
    for (std::size_t m = 0; m < width; ++m) row.set(m, row[m] - sum * share);
    const Number inverse =
        (inner(row, row, width) * share + static_cast<T>(family_.norm_epsilon)).inverse_root();
    kept.inverse[3][i] = inverse;
#pragma omp simd
    for (std::size_t m = 0; m < width; ++m) {
      const Number value = row[m] * inverse;
      standard.set(m, value);
      row.set(m, value * scale[m] + shift[m]);
    }
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::layer_norm_back(std::size_t index, const Kept& kept, T* gradient) {
  const std::size_t width = x.value.columns();
  const T share = T{1} / static_cast<T>(width);
  const std::size_t scale_at = loaded_.layout->offset(family_.layers[index].scale);
  const std::size_t shift_at = loaded_.layout->offset(family_.layers[index].shift);
  for (std::size_t i = 0; i < x.value.rows(); ++i) {
    const Row by = by_x[i];
    const Row standard = kept.standard[i];
    Number sum;
    for (std::size_t m = 0; m < width; ++m) {
      if constexpr (kMoving) {
        gradient[scale_at + m] += (by[m] * standard[m]).tangent;
        gradient[shift_at + m] += by[m].tangent;
      }
      by.set(m, by[m] * loaded_.weights[scale_at + m]);
      sum += by[m];
    }
    const Number along = inner(by, standard, width) * share;
    const Number inverse = kept.inverse[3][i];
#pragma omp simd
    for (std::size_t m = 0; m < width; ++m)
      by.set(m, (by[m] - sum * share - along * standard[m]) * inverse);
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::forward() {
  const std::size_t n = count();
  const std::size_t channels = x.value.columns();
  set_geometry();
  for (std::size_t index = 0; index < kept_.size(); ++index) {
    const auto& layers = loaded_.attention[index];
    const std::size_t hidden = layers[0].layer->outputs();
    Kept& kept = kept_[index];
    if (kMoving) kept.input.clear(n, channels);
    for (std::size_t i = 0; i < n && kMoving; ++i) {
      std::copy_n(x.value[i], channels, kept.input.value[i]);
      std::copy_n(x.tangent[i], channels, kept.input.tangent[i]);
    }
    for (std::size_t part = 0; part < 3; ++part) project(layers[part], part, kept);
    kept.product.clear(n, n);
    add_product(kept.projected[0], false, kept.projected[1], true, kept.product, {n, hidden, n});
    attend(kept);
    kept.mixed.clear(n, hidden);
    add_product(kept.attention, false, kept.projected[2], false, kept.mixed, {n, n, hidden});
    add_linear(layers[3].matrix, kept.mixed, x);
    layer_norm(index, kept);
  }
}

template <typename T, bool kMoving>
void AttentionStack<T, kMoving>::backward(T* gradient) {
  const std::size_t n = count();
  if (!kMoving) by_weight_.clear(n, n);
  if (!kMoving) by_angle_.clear(n, n);
  for (std::size_t index = kept_.size(); index-- > 0;) {
    const auto& layers = loaded_.attention[index];
    const std::size_t hidden = layers[0].layer->outputs();
    const Kept& kept = kept_[index];
    layer_norm_back(index, kept, gradient);
    by_mixed_.clear(n, hidden);
    add_linear_back(layers[3], kept.mixed, by_x, by_mixed_, gradient);
    by_product_.clear(n, n);
    add_product(by_mixed_, false, kept.projected[2], true, by_product_, {n, hidden, n});
    attend_back(kept, by_product_);
    const auto back = [&](std::size_t part, const Sheet& left, bool transposed,
                          const Sheet& right) {
      by_projected_.clear(n, hidden);
      add_product(left, transposed, right, false, by_projected_, {n, n, hidden});
      project_back(part, kept, by_projected_);
      add_linear_back(layers[part], kept.input, by_projected_, by_x, gradient);
    };
    back(0, by_product_, false, kept.projected[1]);
    back(1, by_product_, true, kept.projected[0]);
    back(2, kept.attention, true, by_mixed_);
  }
  if (!kMoving) geometry_back();
}

template class AttentionStack<float, false>;
template class AttentionStack<float, true>;
template class AttentionStack<double, false>;
template class AttentionStack<double, true>;

}  // namespace dpsinter::train

#include "train/cpu/curve_sum.h"

namespace dpsinter::train {

static_assert(Interpolant::order == cpu::curve_order);

template <typename T>
void CurveSum<T>::begin(Curve curve, std::size_t components) {
  curve_ = std::move(curve);
  components_ = components;
  parts_ = curve_.parts();
  channels_ = curve_.function.block->channels;
  terms.clear();
}

template <typename T>
auto CurveSum<T>::band_of(std::size_t part) const -> Band {
  return {part * rows_, (part + 1 == parts_ ? components_ - part : 1) * rows_};
}

template <typename T>
cpu::CurveMoments<T> CurveSum<T>::moments_in(const Matrix<T>& moments) {
  return {terms, components_, rows_, interpolant_.shared_rows(), moments.view()};
}

template <typename T>
template <typename Visit>
void CurveSum<T>::for_each_alone(Visit visit) {
  for (const Interpolant::Point& point : interpolant_.alone()) {
    Term& term = terms[point.index];
    for (std::size_t k = 0; k < components_; ++k) visit(term, k, k * rows_ + term.row, term.first);
  }
}

template <typename T>
void CurveSum<T>::fit(const LoadedEmbeddings& loaded) {
  points_.resize(terms.size());
  for (std::uint32_t index = 0; index < terms.size(); ++index)
    points_[index] = {terms[index].z, index};
  // An interval costs in proportion to the output's rows, and a point on its own a whole net.
  const std::size_t too_few = 6 + components_ * rows_ / 48;
  interpolant_.fit(curve_, loaded, points_, {sizeof(T) == 4 ? 5e-5 : 1e-9, too_few});
  for (std::size_t index = 0; index < terms.size(); ++index) {
    const Interpolant::Place& place = interpolant_.places[index];
    terms[index].first = place.first;
    terms[index].t = static_cast<T>(place.t);
    terms[index].scale = static_cast<T>(place.scale);
  }
  const std::size_t count = interpolant_.coefficients.size() / curve_.channels();
  for (std::size_t part = 0; part < parts_; ++part) {
    coefficients_[part].clear(count, channels_);
    for (std::size_t row = 0; row < count; ++row) {
      std::copy_n(&interpolant_.coefficients[(row * parts_ + part) * channels_], channels_,
                  coefficients_[part][row]);
    }
  }
}

template <typename T>
void CurveSum<T>::spread(const Matrix<T>& moments, Matrix<T>& out) {
  for (std::size_t part = 0; part < parts_; ++part) {
    const auto [first, count] = band_of(part);
    multiplier_.add({moments.view().from_row(first)}, {coefficients_[part].view()},
                    out.view().from_row(first), {count, moments.columns(), channels_});
  }
}

template <typename T>
void CurveSum<T>::forward(const LoadedEmbeddings& loaded, std::size_t rows, Signal<T>& out) {
  if (terms.empty()) return;
  rows_ = rows;
  fit(loaded);
  moments_.clear(components_ * rows, interpolant_.shared_rows());
  multiplier_.kernels().add_terms(moments_in(moments_), /*of_changes=*/false);
  for_each_alone([&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
    add_scaled(out.value[row], coefficients_[part_of(k)][first], term.weight[k], channels_);
  });
  spread(moments_, out.value);
}

template <typename T>
void CurveSum<T>::backward(const Signal<T>& out) {
  if (terms.empty()) return;
  by_moments_.clear(moments_.rows(), moments_.columns());
  for (std::size_t part = 0; part < parts_; ++part) {
    const auto [first, count] = band_of(part);
    multiplier_.add({out.by.view().from_row(first)}, {coefficients_[part].view(), true},
                    by_moments_.view().from_row(first), {count, channels_, moments_.columns()});
  }
  const auto dot = multiplier_.kernels().dot;
  multiplier_.kernels().read_terms(moments_in(by_moments_));
  for_each_alone([&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
    const Matrix<T>& own = coefficients_[part_of(k)];
    term.weight_change[k] = dot(out.by[row], own[first], channels_);
    term.z_change += term.weight[k] * dot(out.by[row], own[first + 1], channels_);
  });
}

template <typename T>
void CurveSum<T>::tangent(Signal<T>& out) {
  if (terms.empty()) return;
  moments_tangent_.clear(moments_.rows(), moments_.columns());
  multiplier_.kernels().add_terms(moments_in(moments_tangent_), /*of_changes=*/true);
  for_each_alone([&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
    const Matrix<T>& own = coefficients_[part_of(k)];
    add_scaled(out.tangent[row], own[first], term.weight_change[k], channels_);
    add_scaled(out.tangent[row], own[first + 1], term.weight[k] * term.z_change, channels_);
  });
  spread(moments_tangent_, out.tangent);
}

template <typename T>
void CurveSum<T>::add_gradient(const Signal<T>& out, double* gradient) {
  if (terms.empty()) return;
  const std::size_t count = coefficients_[0].rows();
  for (std::size_t part = 0; part < parts_; ++part) {
    const Band band = band_of(part);
    by_coefficients_[part].clear(count, channels_);
    const auto add = [&](const Matrix<T>& moments, const Matrix<T>& by) {
      multiplier_.add({moments.view().from_row(band.first), true}, {by.view().from_row(band.first)},
                      by_coefficients_[part].view(), {moments.columns(), band.count, channels_});
    };
    add(moments_, out.by_tangent);
    if (!curve_.inert_x) add(moments_tangent_, out.by);
  }
  for_each_alone([&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
    const Matrix<T>& by = by_coefficients_[part_of(k)];
    add_scaled(by[first], out.by_tangent[row], term.weight[k], channels_);
    add_scaled(by[first], out.by[row], term.weight_change[k], channels_);
    add_scaled(by[first + 1], out.by[row], term.weight[k] * term.z_change, channels_);
  });
  std::vector<double> by_coefficient(interpolant_.coefficients.size());
  for (std::size_t row = 0; row < count * parts_; ++row) {
    std::copy_n(by_coefficients_[row % parts_][row / parts_], channels_,
                &by_coefficient[row * channels_]);
  }
  interpolant_.add_gradient(by_coefficient, gradient);
}

template class CurveSum<float>;
template class CurveSum<double>;

}  // namespace dpsinter::train

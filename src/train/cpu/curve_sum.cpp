#include "train/cpu/curve_sum.h"

namespace dpsinter::train {
namespace {

// The powers of t, and their derivatives by z.
template <typename T>
struct Powers {
  explicit Powers(const Interpolant::Place& place) {
    const auto t = static_cast<T>(place.t);
    const auto scale = static_cast<T>(place.scale);
    const T t2 = t * t;
    const T t3 = t2 * t;
    const T t4 = t2 * t2;
    value = {1, t, t2, t3, t4, t4 * t, t4 * t2, t4 * t3};
    slope = {0, 1, 2 * t, 3 * t2, 4 * t3, 5 * t4, 6 * t4 * t, 7 * t4 * t2};
    for (T& one : slope) one *= scale;
  }

  std::array<T, Interpolant::order> value;
  std::array<T, Interpolant::order> slope;
};

template <typename T>
T dot_of(const T* a, const std::array<T, Interpolant::order>& b) {
  std::array<T, 4> sums;
  for (std::size_t i = 0; i < 4; ++i) sums[i] = a[i] * b[i] + a[i + 4] * b[i + 4];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

}  // namespace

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
template <typename Shared, typename Alone>
void CurveSum<T>::for_each_term(Shared shared, Alone alone) {
  const std::size_t shared_rows = interpolant_.shared_rows();
  for (std::size_t index = 0; index < terms.size(); ++index) {
    Term& term = terms[index];
    const Interpolant::Place& place = interpolant_.places[index];
    if (place.first >= shared_rows) {
      for (std::size_t k = 0; k < components_; ++k)
        alone(term, k, k * rows_ + term.row, place.first);
      continue;
    }
    const Powers<T> powers(place);
    for (std::size_t k = 0; k < components_; ++k)
      shared(term, k, k * rows_ + term.row, place.first, powers);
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
  for_each_term(
      [&](Term& term, std::size_t k, std::size_t row, std::size_t first, const Powers<T>& powers) {
        add_scaled(moments_[row] + first, powers.value.data(), term.weight[k], order);
      },
      [&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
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
  for_each_term(
      [&](Term& term, std::size_t k, std::size_t row, std::size_t first, const Powers<T>& powers) {
        term.weight_change[k] = dot_of(by_moments_[row] + first, powers.value);
        term.z_change += term.weight[k] * dot_of(by_moments_[row] + first, powers.slope);
      },
      [&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
        const Matrix<T>& own = coefficients_[part_of(k)];
        term.weight_change[k] = dot(out.by[row], own[first], channels_);
        term.z_change += term.weight[k] * dot(out.by[row], own[first + 1], channels_);
      });
}

template <typename T>
void CurveSum<T>::tangent(Signal<T>& out) {
  if (terms.empty()) return;
  moments_tangent_.clear(moments_.rows(), moments_.columns());
  for_each_term(
      [&](Term& term, std::size_t k, std::size_t row, std::size_t first, const Powers<T>& powers) {
        T* moment = moments_tangent_[row] + first;
        const T turned = term.weight_change[k];
        const T moved = term.weight[k] * term.z_change;
        for (std::size_t p = 0; p < order; ++p)
          moment[p] += turned * powers.value[p] + moved * powers.slope[p];
      },
      [&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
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
  for_each_term([](Term&, std::size_t, std::size_t, std::size_t, const Powers<T>&) {},
                [&](Term& term, std::size_t k, std::size_t row, std::size_t first) {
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

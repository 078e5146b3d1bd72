#include "engine/ewald.h"

#include <cmath>
#include <complex>
#include <numbers>

#include "core/error.h"

namespace dpsinter {
namespace {

using Complex = std::complex<double>;
using std::numbers::pi;

constexpr double coulomb_constant = 14.39964535475697;  // In eV·Å.

// The library's product looks after infinities, which takes several times as long.
Complex times(const Complex& a, const Complex& b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// This holds exp(2πi·n·s) for each charge's fractional coordinate s along one axis.
class Phases {
 public:
  Phases(std::span<const PointCharge> charges, const Vec3& reciprocal_vector, int most)
      : count_(charges.size()), most_(most) {
    for (int n = -most; n <= most; ++n) {
      for (const PointCharge& one : charges)
        values_.push_back(std::polar(1.0, 2 * pi * n * dot(reciprocal_vector, one.position)));
    }
  }

  const Complex* of(int n) const { return values_.data() + (n + most_) * count_; }

 private:
  std::size_t count_;
  int most_;
  std::vector<Complex> values_;
};

std::array<int, 3> highest_waves(const Cell& cell, double spacing) {
  if (cell.periodic != std::array{true, true, true})
    fail("a long-range model needs a cell that is periodic in all three directions");
  std::array<int, 3> most{};
  double waves = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const double half = std::ceil(norm(cell.vectors[axis]) / spacing / 2);
    waves *= 2 * half + 1;
    if (waves > most_ewald_waves)
      fail(
          "the cell needs more waves than the limit of {} for a long-range model; run it in LAMMPS",
          most_ewald_waves);
    most[axis] = static_cast<int>(half);
  }
  return most;
}

// `terms` holds each charge times its phase. The wave stands for its opposite too.
void add_wave(const Vec3& wave, double beta, double volume, std::span<const Complex> terms,
              EwaldSum& sum) {
  Complex structure;
  for (const Complex& term : terms) structure += term;
  const double square = dot(wave, wave);
  const double exponent = pi * pi * square / (beta * beta);
  const double weight = coulomb_constant * std::exp(-exponent) / (pi * volume * square);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const Complex overlap = times(terms[i], std::conj(structure));
    sum.energies[i] += weight * overlap.real();
    sum.forces[i] = add(sum.forces[i], wave, 4 * pi * weight * overlap.imag());
  }
  for (std::size_t k = 0; k < 9; ++k) {
    const double strain =
        (k % 4 == 0 ? 1 : 0) - 2 * (1 + exponent) * wave[k / 3] * wave[k % 3] / square;
    sum.virial[k] += weight * std::norm(structure) * strain;
  }
}

}  // namespace

EwaldSum sum_reciprocal(const Cell& cell, std::span<const PointCharge> charges, double spacing,
                        double beta) {
  const std::array<int, 3> most = highest_waves(cell, spacing);
  const Mat3 basis = reciprocal(cell.vectors);
  const std::array<Phases, 3> phases = {
      {{charges, basis[0], most[0]}, {charges, basis[1], most[1]}, {charges, basis[2], most[2]}}};
  const std::size_t count = charges.size();
  EwaldSum sum{std::vector<double>(count), std::vector<Vec3>(count)};
  std::vector<Complex> row(count), terms(count);
  for (int a = 0; a <= most[0]; ++a) {
    for (int b = a == 0 ? 0 : -most[1]; b <= most[1]; ++b) {
      for (std::size_t i = 0; i < count; ++i)
        row[i] = charges[i].charge * times(phases[0].of(a)[i], phases[1].of(b)[i]);
      for (int c = a == 0 && b == 0 ? 1 : -most[2]; c <= most[2]; ++c) {
        for (std::size_t i = 0; i < count; ++i) terms[i] = times(row[i], phases[2].of(c)[i]);
        add_wave(combine(basis, {1.0 * a, 1.0 * b, 1.0 * c}), beta, cell.volume(), terms, sum);
      }
    }
  }
  return sum;
}

}  // namespace dpsinter

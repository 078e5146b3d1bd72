// Real spherical harmonics, and the products of three that do not change under rotation.
#pragma once

#include <array>
#include <cmath>
#include <vector>

namespace dpsinter {

// Returns the harmonics of a unit vector up to the degree `lmax`. Those of degree l start at l²,
// and their squares add up to 1. Degree 1 is (x, y, z), and the others run from m = -l to l.
template <typename Number>
std::vector<Number> harmonics(const std::array<Number, 3>& unit, std::size_t lmax) {
  const auto& [x, y, z] = unit;
  const Number zero = z * 0.0;
  std::vector<Number> all((lmax + 1) * (lmax + 1), zero);
  Number cosine = zero + 1.0;  // This and the sine are the parts of (x + iy)^m.
  Number sine = zero;
  double diagonal = 1;
  for (std::size_t m = 0; m <= lmax; ++m) {
    const auto order = static_cast<double>(m);
    Number before = zero;
    Number legendre = zero + diagonal;
    for (std::size_t l = m; l <= lmax; ++l) {
      const auto degree = static_cast<double>(l);
      const double size = std::sqrt((m == 0 ? 1 : 2) * std::tgamma(degree - order + 1) /
                                    std::tgamma(degree + order + 1));
      all[l * l + l - m] = legendre * sine * size;
      all[l * l + l + m] = legendre * cosine * size;
      const Number next = (z * legendre * (2 * degree + 1) + before * -(degree + order)) *
                          (1 / (degree + 1 - order));
      before = legendre;
      legendre = next;
    }
    const Number turned = cosine * x + sine * y * -1.0;
    sine = sine * x + cosine * y;
    cosine = turned;
    diagonal *= 2 * order + 1;
  }
  for (std::size_t axis = 0; axis < 3 && lmax > 0; ++axis) all[1 + axis] = unit[axis];
  return all;
}

using Triple = std::array<std::size_t, 3>;

// A coupling is the mean of the product of three harmonics over the sphere, as a sparse tensor. Its
// squares add up to 1, and its first entry is positive.
struct CouplingEntry {
  Triple components;
  double value;
};
std::vector<CouplingEntry> coupling_of(const Triple& degrees);

// Returns the rising triples of degrees from 1 to `lmax` whose coupling does not vanish.
std::vector<Triple> coupled_degrees(std::size_t lmax);

}  // namespace dpsinter

#include "model/harmonics.h"

#include <algorithm>
#include <numbers>

namespace dpsinter {

// The product is a polynomial on the sphere. Equal steps around the z axis and Fejér's rule along
// it integrate that exactly.
std::vector<CouplingEntry> coupling_of(const Triple& degrees) {
  const std::size_t points = degrees[0] + degrees[1] + degrees[2] + 1;
  const double step = std::numbers::pi / static_cast<double>(points);
  std::vector<CouplingEntry> entries;
  for (std::size_t a = 0; a <= 2 * degrees[0]; ++a) {
    for (std::size_t b = 0; b <= 2 * degrees[1]; ++b) {
      for (std::size_t c = 0; c <= 2 * degrees[2]; ++c) entries.push_back({{a, b, c}, 0});
    }
  }
  for (std::size_t ring = 0; ring < points; ++ring) {
    const double polar = step * (static_cast<double>(ring) + 0.5);
    double weight = 1;
    for (std::size_t even = 2; even < points; even += 2)
      weight -=
          2 * std::cos(static_cast<double>(even) * polar) / static_cast<double>(even * even - 1);
    for (std::size_t point = 0; point < points; ++point) {
      const double azimuth = 2 * step * static_cast<double>(point);
      const std::vector<double> values =
          harmonics<double>({std::sin(polar) * std::cos(azimuth),
                             std::sin(polar) * std::sin(azimuth), std::cos(polar)},
                            std::ranges::max(degrees));
      for (CouplingEntry& entry : entries) {
        double product = weight;
        for (std::size_t i = 0; i < 3; ++i)
          product *= values[degrees[i] * degrees[i] + entry.components[i]];
        entry.value += product;
      }
    }
  }
  std::erase_if(entries, [](const CouplingEntry& entry) { return std::abs(entry.value) < 1e-9; });
  double square = 0;
  for (const CouplingEntry& entry : entries) square += entry.value * entry.value;
  const double length = std::copysign(std::sqrt(square), entries.at(0).value);
  for (CouplingEntry& entry : entries) entry.value /= length;
  return entries;
}

std::vector<Triple> coupled_degrees(std::size_t lmax) {
  std::vector<Triple> triples;
  for (std::size_t a = 1; a <= lmax; ++a) {
    for (std::size_t b = a; b <= lmax; ++b) {
      for (std::size_t c = b; c <= std::min(lmax, a + b); ++c) {
        if ((a + b + c) % 2 == 0) triples.push_back({a, b, c});
      }
    }
  }
  return triples;
}

}  // namespace dpsinter

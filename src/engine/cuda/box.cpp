#include "engine/cuda/box.h"

#include "systems/neighbor_grid.h"

namespace dpsinter::cuda {
namespace {

constexpr double most_cells = 1 << 30;

Vector<double> as_vector(const Vec3& v) { return {v[0], v[1], v[2]}; }

Axis periodic_axis(const Vec3& vector, const Vec3& normal, double margin) {
  const auto cells = static_cast<int>(std::clamp(1 / margin, 1.0, most_cells));
  return {as_vector(normal),
          as_vector(vector),
          cells,
          cells,
          static_cast<int>(std::ceil(margin)),
          true};
}

// With three bins or more, a search meets none twice.
Axis open_axis(const Frame& frame, const Vec3& normal) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const Vec3& position : frame.positions) {
    low = std::min(low, dot(normal, position));
    high = std::max(high, dot(normal, position));
  }
  const auto cells = static_cast<int>(std::clamp(high - low + 2, 3.0, most_cells));
  return {as_vector(normal), {}, cells, cells, 1, false};
}

}  // namespace

Box make_box(const Frame& frame, double rcut) {
  const double width = std::max(rcut, 0.01) * cutoff_slack;
  const Mat3 basis = reduced_basis(frame.cell);
  const Mat3 inverse = reciprocal(basis);
  const Vec3 margin = cutoff_margins(frame, inverse, rcut);
  std::array<Axis, 3> axes{};
  for (int a = 0; a < 3; ++a) {
    axes[a] = frame.cell.periodic[a] ? periodic_axis(basis[a], inverse[a], margin[a])
                                     : open_axis(frame, scaled(inverse[a], 1 / width));
  }
  // The longest side then has at least seven bins, so half of it still has three.
  const double budget = 216 + 2 * static_cast<double>(frame.size());
  while (static_cast<double>(axes[0].bins) * axes[1].bins * axes[2].bins > budget)
    std::ranges::max_element(axes, {}, &Axis::bins)->bins /= 2;
  for (Axis& axis : axes) axis.cells -= axis.cells % axis.bins;
  return {axes[0], axes[1], axes[2], 0};
}

}  // namespace dpsinter::cuda

#include "measure/edits.h"

#include <algorithm>

namespace dpsinter {
namespace {

constexpr int hole_tries = 200;
// A place that is tried for an interstitial is this far from some atom, in Å.
constexpr double hole_distance = 2;

// `round` is std::floor for a position in the cell, and std::round for the shortest offset.
Vec3 folded(Vec3 vector, const Cell& cell, const Mat3& inverse, double (*round)(double)) {
  for (int axis = 0; axis < 3; ++axis) {
    if (cell.periodic[axis])
      vector = add(vector, cell.vectors[axis], -round(dot(inverse[axis], vector)));
  }
  return vector;
}

Frame wrapped(Frame frame) {
  const Mat3 inverse = reciprocal(completed_basis(frame.cell));
  for (Vec3& position : frame.positions)
    position = folded(position, frame.cell, inverse, std::floor);
  frame.labels = {};
  return frame;
}

// Returns -1 if no axis is periodic.
int last_periodic_axis(const Cell& cell) {
  int axis = 2;
  while (axis >= 0 && !cell.periodic[axis]) --axis;
  return axis;
}

Vec3 unit(const Vec3& vector) { return scaled(vector, 1 / norm(vector)); }

}  // namespace

Frame deformed(Frame frame, const Mat3& matrix) {
  for (Vec3& vector : frame.cell.vectors) vector = combine(matrix, vector);
  for (Vec3& position : frame.positions) position = combine(matrix, position);
  frame.labels = {};
  return frame;
}

Frame cut_slab(Frame frame, double gap) {
  frame = wrapped(std::move(frame));
  if (const int axis = last_periodic_axis(frame.cell); axis >= 0) {
    const Vec3 normal = unit(reciprocal(completed_basis(frame.cell))[axis]);
    frame.cell.vectors[axis] = add(frame.cell.vectors[axis], normal, gap);
    return frame;
  }
  std::vector<Vec3> sorted = frame.positions;
  std::ranges::sort(sorted);
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.positions[atom] > sorted[sorted.size() / 2]) frame.types[atom] = virtual_type;
  }
  return frame;
}

Frame cut_cluster(Frame frame) {
  frame = wrapped(std::move(frame));
  frame.cell = {};
  return frame;
}

Frame slipped(Frame frame, double distance) {
  frame = wrapped(std::move(frame));
  const int axis = last_periodic_axis(frame.cell);
  if (axis < 0) return frame;
  const Mat3 basis = completed_basis(frame.cell);
  const Vec3 along = unit(add(unit(basis[(axis + 1) % 3]), unit(basis[(axis + 2) % 3])));
  frame.cell.vectors[axis] = add(frame.cell.vectors[axis], along, distance);
  return frame;
}

Frame without_atom(Frame frame, std::size_t atom) {
  frame.types[atom] = virtual_type;
  frame.labels = {};
  return frame;
}

Frame with_interstitial(Frame frame, Random& random) {
  const Mat3 inverse = reciprocal(completed_basis(frame.cell));
  const auto room_at = [&](const Vec3& place) {
    double nearest = HUGE_VAL;
    for (const Vec3& position : frame.positions)
      nearest = std::min(nearest,
                         norm(folded(add(position, place, -1), frame.cell, inverse, std::round)));
    return nearest;
  };
  std::vector<Vec3> places(hole_tries);
  for (Vec3& place : places) {
    const Vec3 direction = unit({random.normal(), random.normal(), random.normal()});
    place = add(frame.positions[random.next() % frame.size()], direction, hole_distance);
  }
  const Vec3 hole = std::ranges::max(places, {}, room_at);
  const std::size_t model = random.next() % frame.size();
  const std::size_t width = frame.aparam.size() / frame.size();
  for (std::size_t i = 0; i < width; ++i) frame.aparam.push_back(frame.aparam[model * width + i]);
  frame.types.push_back(frame.types[model]);
  frame.positions.push_back(hole);
  frame.labels = {};
  return frame;
}

Frame with_swapped_types(Frame frame, Random& random) {
  const std::vector<int> types = frame.types;
  for (std::size_t count = 0; 10 * count < frame.size(); ++count) {
    const int type = types[random.next() % types.size()];
    frame.types[random.next() % types.size()] = type;
  }
  frame.labels = {};
  return frame;
}

}  // namespace dpsinter

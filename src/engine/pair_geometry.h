// One neighbour's row of the environment matrix in plain float64, and the way back to its offset.
#pragma once

#include "model/block.h"
#include "systems/cell.h"

namespace dpsinter {

struct PairGeometry {
  // The energy's gradient by each quantity, or each one's change.
  struct Gradient {
    EnvironmentRow row{};
    Vec3 direction{};
    double weight = 0;
    double variable = 0;
  };

  // Only attention needs `least_norm`, for the direction.
  PairGeometry(const Block& block, const TypePair& types, const Vec3& to_neighbor,
               double least_norm = 1);

  Vec3 vector() const { return {row[1], row[2], row[3]}; }
  // The energy's gradient by the offset.
  Vec3 backward(const Gradient& by) const;
  // To first order, as the offset moves.
  Gradient change(const Vec3& moved) const;

  Vec3 offset;
  double r;
  EnvironmentRow row{};
  Vec3 direction{};  // vector() over its length, or over `least_norm` if that is more.
  Dual weight;       // w and dw/dr
  Dual variable;     // z and dz/dr

 private:
  double x_slope_;
  Dual stretch_{};  // vector() / offset
  double divisor_;
  bool unit_;
};

}  // namespace dpsinter

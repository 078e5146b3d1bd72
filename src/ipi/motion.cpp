#include "ipi/motion.h"

#include <numeric>

#include "measure/errors.h"

namespace dpsinter::ipi {
namespace {

constexpr std::ptrdiff_t watched_frames = 60;
// A minimisation takes more than this off the forces in half of those frames.
constexpr double least_kept_share = 0.85;
// Thermal forces are larger than this, in eV/Å, above about 10 K.
constexpr double least_thermal_force = 0.03;

}  // namespace

bool Motion::is_dynamics(const Frame& frame) {
  positions_.resize(frame.size());
  std::size_t moved = 0;
  for (std::size_t atom = 0; atom < frame.size(); ++atom)
    moved += frame.positions[atom] != positions_[atom] ? 1 : 0;
  positions_ = frame.positions;
  if (moved <= std::max<std::size_t>(frame.size() / 10, 4)) forces_.clear();
  if (std::ssize(forces_) < watched_frames) return false;
  const auto middle = forces_.begin() + watched_frames / 2;
  return forces_.back() > least_thermal_force &&
         std::reduce(middle, forces_.end()) >
             least_kept_share * std::reduce(forces_.begin(), middle);
}

void Motion::add(const Result& result) {
  ErrorSum forces;
  for (const double force : result.forces) forces.add(force);
  forces_.push_back(forces.rmse());
  if (std::ssize(forces_) > watched_frames) forces_.pop_front();
}

}  // namespace dpsinter::ipi

#include "compress/search/parts.h"

#include <algorithm>
#include <cmath>

namespace dpsinter::search {
namespace {

enum class Weights { by_size, equal };

double pooled_rms(std::span<const Errors> frames, ErrorSum Errors::*quantity, Weights weights) {
  double square = 0;
  double total = 0;
  for (const Errors& frame : frames) {
    const ErrorSum& sum = frame.*quantity;
    if (sum.count() == 0) continue;
    const double weight = weights == Weights::by_size ? static_cast<double>(sum.count()) : 1;
    square += weight * sum.rmse() * sum.rmse();
    total += weight;
  }
  return total > 0 ? std::sqrt(square / total) : 0;
}

void keep_worse(Part& worst, const Part& part) {
  if (worst.frames == 0 || part.share > worst.share) worst = part;
}

}  // namespace

double WorstParts::share() const {
  return std::max({system.share, stretch.share, frame.share / frame_allowance});
}

WorstParts worst_parts(const Systems& systems, const std::vector<std::vector<Errors>>& errors,
                       const Budget& budget) {
  const auto part_at = [&](std::size_t system, std::size_t first, std::size_t count,
                           Weights weights) {
    const auto frames = std::span(errors[system]).subspan(first, count);
    Part part{.system = system,
              .first = first,
              .frames = count,
              .force = pooled_rms(frames, &Errors::force, weights),
              .energy = pooled_rms(frames, &Errors::energy_per_atom, weights),
              .stress = pooled_rms(frames, &Errors::stress, weights)};
    part.share = std::max(
        {part.force / budget.force, part.energy / budget.energy, part.stress / budget.stress});
    return part;
  };
  WorstParts worst;
  for (std::size_t s = 0; s < systems.size(); ++s) {
    const std::size_t size = errors[s].size();
    keep_worse(worst.system, part_at(s, 0, size, Weights::by_size));
    for (std::size_t index = 0; index < size; ++index) {
      Part frame = part_at(s, index, 1, Weights::equal);
      frame.share = frame.force / budget.force;
      keep_worse(worst.frame, frame);
    }
    if (is_sampled(systems[s])) continue;
    const std::size_t length = std::min(stretch_frames, size);
    for (std::size_t first = 0; first + length <= size; ++first)
      keep_worse(worst.stretch, part_at(s, first, length, Weights::equal));
  }
  return worst;
}

}  // namespace dpsinter::search

#include "compress/search/unusual.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "systems/neighbor_grid.h"

namespace dpsinter::search {
namespace {

// Two or three shells of neighbours, in bins of 0.25 Å, tell a crystal from a melt or a surface.
constexpr double profile_range = 5;
constexpr std::size_t profile_bins = 20;
// Calibration learns from 4,000 atoms of ordinary frames, which the unusual ones must not swamp.
constexpr std::size_t unusual_atoms = 1500;
constexpr std::size_t most_unusual_frames = 16;
constexpr std::size_t frames_for_each_unusual = 20;

// For each type, the density of its atoms at each distance from the mean atom: [type][bin].
using DistanceProfile = std::vector<float>;

DistanceProfile profile_of(const Frame& frame, std::size_t ntypes) {
  DistanceProfile profile(ntypes * profile_bins);
  if (frame.real_atoms() == 0) return profile;
  NeighborGrid grid;
  std::vector<Neighbor> buffer;
  grid.build(frame, profile_range);
  const auto atoms = static_cast<double>(frame.real_atoms());
  for (const std::uint32_t centre : grid.centres()) {
    for (const Neighbor& neighbor : grid.find(centre, buffer)) {
      // A pair is shared between two bins, so that the profile changes smoothly.
      const double place = std::sqrt(neighbor.r2) / profile_range * profile_bins;
      const auto bin = static_cast<std::size_t>(place);
      const double upper = place - static_cast<double>(bin);
      const double weight = 1 / (atoms * std::max<double>(neighbor.r2, 1));
      float* row = profile.data() + neighbor.type * profile_bins;
      if (bin < profile_bins) row[bin] += static_cast<float>((1 - upper) * weight);
      if (bin + 1 < profile_bins) row[bin + 1] += static_cast<float>(upper * weight);
    }
  }
  return profile;
}

float square_gap(const DistanceProfile& first, const DistanceProfile& second) {
  float sum = 0;
  for (std::size_t i = 0; i < first.size(); ++i)
    sum += (first[i] - second[i]) * (first[i] - second[i]);
  return sum;
}

std::size_t count_types(const Systems& systems) {
  int last = 0;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      for (const int type : frame.types) last = std::max(last, type);
    }
  }
  return static_cast<std::size_t>(last) + 1;
}

}  // namespace

std::vector<const Frame*> unusual_frames(const Systems& systems) {
  const std::size_t count = count_frames(systems);
  const std::size_t most = std::min(most_unusual_frames, count / frames_for_each_unusual);
  if (most == 0) return {};
  const std::size_t ntypes = count_types(systems);
  std::vector<const Frame*> frames;
  std::vector<DistanceProfile> profiles;
  DistanceProfile mean(ntypes * profile_bins);
  for (const System& system : systems) {
    for (std::size_t i = 0; i < system.frames.size(); ++i) {
      frames.push_back(&system.frames[i]);
      profiles.push_back(with_context(describe_frame(system, i),
                                      [&] { return profile_of(system.frames[i], ntypes); }));
      for (std::size_t k = 0; k < mean.size(); ++k)
        mean[k] += profiles.back()[k] / static_cast<float>(count);
    }
  }

  std::vector<const Frame*> chosen;
  std::vector<float> gaps(count, HUGE_VALF);  // To the nearest of the mean and the chosen frames.
  const DistanceProfile* latest = &mean;
  for (std::size_t atoms = 0; atoms < unusual_atoms && chosen.size() < most;) {
    for (std::size_t i = 0; i < count; ++i)
      gaps[i] = std::min(gaps[i], square_gap(profiles[i], *latest));
    const auto farthest = static_cast<std::size_t>(std::ranges::max_element(gaps) - gaps.begin());
    if (gaps[farthest] == 0) break;
    chosen.push_back(frames[farthest]);
    atoms += frames[farthest]->real_atoms();
    latest = &profiles[farthest];
  }
  return chosen;
}

}  // namespace dpsinter::search

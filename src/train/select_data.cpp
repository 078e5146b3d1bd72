#include "train/select_data.h"

#include <fnmatch.h>

#include <cmath>

#include "core/error.h"
#include "core/log.h"
#include "systems/neighbor_grid.h"
#include "systems/read_system.h"
#include "systems/unknown_labels.h"

namespace dpsinter::train {
namespace {

std::vector<std::string> components_of(const std::filesystem::path& path) {
  std::vector<std::string> parts;
  for (const std::filesystem::path& part : path.relative_path()) {
    if (!part.empty() && part != ".") parts.push_back(part);
  }
  return parts;
}

// The pattern may start at any depth, and its "**" stands for any number of folders.
bool matches_pattern(const std::vector<std::string>& path, const std::string& pattern) {
  // Whether the pattern so far matches the first i components.
  std::vector<bool> reached(path.size() + 1, true);
  for (const std::string& part : components_of(pattern)) {
    std::vector<bool> next(reached.size());
    next[0] = part == "**" && reached[0];
    for (std::size_t i = 1; i < next.size(); ++i) {
      next[i] = part == "**" ? reached[i] || next[i - 1]
                             : reached[i - 1] &&
                                   ::fnmatch(part.c_str(), path[i - 1].c_str(), FNM_NOESCAPE) == 0;
    }
    reached = std::move(next);
  }
  return reached.back();
}

}  // namespace

std::vector<std::string> find_matching_systems(const std::string& root,
                                               const std::vector<std::string>& patterns) {
  std::vector<std::string> names = find_systems(root);
  if (patterns.empty()) return names;
  std::erase_if(names, [&](const std::string& name) {
    const auto path = components_of(name.substr(std::min(root.size(), name.size())));
    return std::ranges::none_of(
        patterns, [&](const std::string& pattern) { return matches_pattern(path, pattern); });
  });
  return names;
}

void leave_out_close_frames(DataSystem& system, double distance) {
  NeighborGrid grid;
  std::vector<Neighbor> buffer;
  const auto has_neighbor = [&](std::uint32_t centre) {
    return !grid.find(centre, buffer).empty();
  };
  std::size_t count = 0;
  system.for_each_piece([&](const Piece& piece) {
    for (std::size_t index = 0; index < piece.system.frames.size(); ++index) {
      const bool close = with_context(describe_frame(piece.system, index), [&] {
        grid.build(piece.system.frames[index], distance);
        return std::ranges::any_of(grid.centres(), has_neighbor);
      });
      if (!close) continue;
      system.leave_out(piece.first + index);
      ++count;
    }
  });
  if (count > 0) {
    log_info("{}: min_pair_dist leaves out {} of its {} frames", system.name(), count,
             system.size());
  }
}

void remove_unusable_labels(const LossSettings& loss, const DataSystem& system, Piece& piece) {
  for (std::size_t index = 0; index < piece.system.frames.size(); ++index) {
    const auto require_unused = [&](const LossSettings::Prefactor& term, std::string_view array,
                                    std::string_view letters) {
      if (!term.used() || system.copies(piece.first + index) == 0) return;
      fail(
          "{0}: its {1} is not finite, and the loss uses it; mend the frame, or set "
          "loss.start_pref_{2} and loss.limit_pref_{2} to 0",
          system.describe(piece.first + index, array), array, letters);
    };
    Frame& frame = piece.system.frames[index];
    const Labels given = std::exchange(frame.labels, known_labels(frame));
    const Labels& known = frame.labels;
    if (given.energy && !known.energy) require_unused(loss.energy, "energy", "e");
    if (given.forces.size() != known.forces.size()) {
      require_unused(loss.generalized_force, "force", "gf");
      require_unused(loss.weighted_force, "force", "pf");
      require_unused(loss.force, "force", "f");
    }
    if (given.virial.size() != known.virial.size()) require_unused(loss.virial, "virial", "v");
    if (given.atomic_energy.size() != known.atomic_energy.size())
      require_unused(loss.atomic_energy, "atom_ener", "ae");
    const bool lost = given.values.size() != known.values.size() ||
                      given.atomic_values.size() != known.atomic_values.size();
    if (lost && loss.values && system.copies(piece.first + index) > 0) {
      fail("{}: a value is not finite",
           system.describe(piece.first + index,
                           (given.values == known.values ? "atomic_" : "") + loss.values->name));
    }
  }
}

}  // namespace dpsinter::train

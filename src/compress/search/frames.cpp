#include "compress/search/frames.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "compress/search/unusual.h"
#include "core/log.h"

namespace dpsinter::search {
namespace {

constexpr std::size_t least_to_split = 20;  // Frames of a system, or short systems of one kind.
constexpr std::size_t tuning_atoms = 5000;
constexpr std::size_t held_out_atoms = 60000;

// Neighbouring frames are alike, so they go to a set in blocks. With this many blocks, each set
// gets one from every tenth of the way.
constexpr std::size_t most_blocks = 50;
constexpr std::array deal_order = {&FrameSets::learning, &FrameSets::tuning, &FrameSets::learning,
                                   &FrameSets::held_out, &FrameSets::learning};

// The set that gets item `index` of `count`, which is at least `least_to_split`.
Systems FrameSets::*set_for(std::size_t index, std::size_t count) {
  const std::size_t blocks = std::min(most_blocks, count / 2);
  return deal_order[index * blocks / count % deal_order.size()];
}

void deal_frames(const System& system, FrameSets& sets) {
  for (Systems* set : {&sets.learning, &sets.tuning, &sets.held_out})
    set->push_back({system.name, system.type_map});
  for (std::size_t i = 0; i < system.frames.size(); ++i)
    (sets.*set_for(i, system.frames.size())).back().frames.push_back(system.frames[i]);
}

// Each becomes a system of its own at the front of the learning set, which makes calibration take
// it.
void learn_unusual_frames(const Systems& systems, FrameSets& sets) {
  Systems lone;
  for (const Frame* frame : unusual_frames(systems)) {
    for (Systems* set : {&sets.learning, &sets.tuning, &sets.held_out}) {
      for (System& system : *set) {
        const auto found = std::ranges::find(system.frames, *frame);
        if (found == system.frames.end()) continue;
        lone.push_back({system.name, system.type_map, {*frame}});
        if (count_frames(*set) > 1) system.frames.erase(found);
        break;
      }
      std::erase_if(*set, [](const System& system) { return system.frames.empty(); });
    }
  }
  sets.learning.insert(sets.learning.begin(), lone.begin(), lone.end());
}

// By the elements that their frames have, so that each set of frames gets all of those.
std::map<std::set<int>, Systems> group_by_elements(const Systems& systems) {
  std::map<std::set<int>, Systems> groups;
  for (const System& system : systems) {
    std::set<std::set<int>> met;
    for (const Frame& frame : system.frames) {
      const std::set<int> types = types_in(frame);
      if (met.insert(types).second) groups[types].push_back({system.name, system.type_map});
      groups[types].back().frames.push_back(frame);
    }
  }
  return groups;
}

}  // namespace

FrameSets divide(const Systems& systems, bool structures, const Sampling& sampling) {
  FrameSets sets;
  Systems starts;
  for (const auto& group : group_by_elements(systems)) {
    Systems short_ones;
    for (const System& system : group.second) {
      if (structures || system.frames.size() < least_to_split) {
        short_ones.push_back(system);
        continue;
      }
      deal_frames(system, sets);
    }
    if (structures || short_ones.size() < least_to_split) {
      starts.insert(starts.end(), short_ones.begin(), short_ones.end());
      continue;
    }
    for (std::size_t i = 0; i < short_ones.size(); ++i)
      (sets.*set_for(i, short_ones.size())).push_back(short_ones[i]);
  }
  if (!sets.learning.empty()) learn_unusual_frames(systems, sets);
  for (const System& start : starts) {
    const std::size_t atoms = 3000 * sampling.temperatures.size() / starts.size() + 1;
    sets.sampled = true;
    sets.learning.push_back(start);
    sets.learning.push_back(sampling.sample({start}, 2 * atoms, 1));
    sets.tuning.push_back(sampling.sample({start}, atoms, 2));
    sets.held_out.push_back(sampling.sample({start}, 2 * atoms, 3, &sets.collapses));
  }
  if (sets.collapses > 0)
    log_warning("the dynamics collapsed in {} of the runs for checking, which are cut short",
                sets.collapses);
  if (sets.sampled && !sampling.field) {
    log_info("there are too few frames, so further ones are rattled and strained copies");
  } else if (sets.sampled) {
    log_info("{}sampled frames by short dynamics at {:g} K, hotter and strained ones too",
             structures
                 ? ""
                 : fmt::format("{} has fewer than {} frames, so ", starts[0].name, least_to_split),
             fmt::join(sampling.temperatures, " and "));
  }
  sets.tuning = thinned(sets.tuning, tuning_atoms);
  sets.held_out = thinned(sets.held_out, held_out_atoms);
  return sets;
}

Systems frames_to_check(const Systems& given, const FrameSets& sets) {
  Systems checked;
  std::ranges::copy_if(sets.held_out, std::back_inserter(checked), is_sampled);
  checked.insert(checked.end(), given.begin(), given.end());
  return checked;
}

}  // namespace dpsinter::search

#include "measure/subsets.h"

#include <algorithm>

#include "core/random.h"

namespace dpsinter {

std::size_t count_frames(const Systems& systems) {
  std::size_t count = 0;
  for (const System& system : systems) count += system.frames.size();
  return count;
}

std::size_t count_atoms(const Systems& systems) {
  std::size_t count = 0;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) count += frame.centre_count();
  }
  return count;
}

std::set<int> types_in(const Frame& frame) {
  std::set<int> types(frame.types.begin(), frame.types.end());
  types.erase(virtual_type);
  return types;
}

const Frame& typical_frame(const Systems& systems) {
  const auto merit = [](const Frame& frame) {
    return std::pair(types_in(frame).size(),
                     -std::abs(std::log(static_cast<double>(frame.size()) / 200)));
  };
  const Frame* best = &systems[0].frames[0];
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      if (merit(frame) > merit(*best)) best = &frame;
    }
  }
  return *best;
}

Systems thinned(const Systems& systems, std::size_t atoms) {
  const std::size_t all = std::max(count_atoms(systems), atoms);
  Systems kept;
  for (const System& system : systems) {
    const std::size_t size = system.frames.size();
    const std::size_t count = (size * atoms + all - 1) / all;
    kept.push_back({system.name, system.type_map});
    for (std::size_t i = 0; i < count; ++i)
      kept.back().frames.push_back(system.frames[i * size / count]);
  }
  return kept;
}

std::vector<const Frame*> shuffled_frames(const Systems& systems) {
  std::vector<const Frame*> frames;
  Random random({systems.size()});
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      frames.push_back(&frame);
      std::swap(frames.back(), frames[random.next() % frames.size()]);
    }
  }
  return frames;
}

}  // namespace dpsinter

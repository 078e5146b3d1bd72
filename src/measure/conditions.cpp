#include "measure/conditions.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/progress.h"
#include "measure/edits.h"
#include "measure/squeeze.h"

namespace dpsinter {
namespace {

constexpr std::size_t most_compositions = 3;
// A guard is weakest where surroundings begin to be novel, so every condition comes in degrees. The
// heat rises by this factor from one stage of a run to the next.
constexpr double heating_factor = 1.6;
constexpr int most_heating_stages = 10;
constexpr std::size_t stage_steps = 60;
// Atoms that have moved this far on average, in Å, have left their sites.
constexpr double melting_distance = 1.5;
// A frame with a larger force, in eV/Å, has atoms on top of each other, and no run would reach it.
constexpr double largest_force = 50;

double rms_distance(const Frame& from, const Frame& to) {
  double square = 0;
  for (std::size_t atom = 0; atom < from.size(); ++atom) {
    const Vec3 move = add(to.positions[atom], from.positions[atom], -1);
    square += dot(move, move);
  }
  return std::sqrt(square / static_cast<double>(from.size()));
}

// Returns a typical frame for each set of elements, with the largest sets first.
std::vector<Frame> starts_in(const Systems& systems) {
  std::map<std::set<int>, Systems> groups;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) {
      Systems& group = groups[types_in(frame)];
      if (group.empty()) group.push_back({.frames = {frame}});
      group[0].frames.push_back(frame);
      group[0].frames = {typical_frame(group)};
    }
  }
  groups.erase(std::set<int>());
  std::vector<Frame> starts;
  starts.reserve(groups.size());
  for (const auto& group : groups) starts.push_back(roomy(group.second[0].frames[0]));
  std::ranges::stable_sort(starts, std::greater(),
                           [](const Frame& frame) { return types_in(frame).size(); });
  starts.resize(std::min(starts.size(), most_compositions));
  return starts;
}

class ConditionMaker {
 public:
  explicit ConditionMaker(const Sampling& sampling) : sampling_(sampling) {}

  void add_all(const Frame& start) {
    if (!sampling_.field) return add_still(start);
    std::vector<Frame> warm = run(start, sampling_.temperature(), stage_steps);
    if (warm.empty()) warm = {start, start};
    heat(warm.back());
    deform(warm);
    add_defects(warm.back());
    attempt([&] {
      add("with close pairs", squeezed_frames(sampling_.field, warm.back(), sampling_.masses,
                                              sampling_.rcut, sampling_.temperature(), 1));
    });
  }

  // Each change is made to both frames, so that each list gets it.
  void deform(const std::vector<Frame>& two) {
    const auto add_changed = [&](const char* name, const auto& change) {
      add(name, {change(two[0]), change(two[1])});
    };
    for (const double stretch : {0.98, 0.96, 0.93})
      add_changed("squeezed", [&](const Frame& frame) { return disturbed(frame, 0, stretch, 0); });
    for (const double stretch : {1.025, 1.05})
      add_changed("stretched", [&](const Frame& frame) { return disturbed(frame, 0, stretch, 0); });
    for (const double shear : {0.04, 0.09}) {
      const Mat3 strain = {{{1 + shear / 2, 0, 0}, {0, 1 - shear / 2, 0}, {shear, 0, 1}}};
      add_changed("sheared", [&](const Frame& frame) { return deformed(frame, strain); });
    }
    add_changed("cut", [&](const Frame& frame) { return cut_slab(frame, sampling_.rcut); });
    add_changed("cut", cut_cluster);
    add_changed("with defects", [](const Frame& frame) { return slipped(frame, 0.8); });
  }

  Conditions conditions;

 private:
  void add_still(const Frame& start) {
    const auto rattled = [&](const Frame& frame, double reach) {
      return std::vector{disturbed(frame, reach, 1, random_.next()),
                         disturbed(frame, reach, 1, random_.next())};
    };
    constexpr double slightly = 0.02;
    for (const double reach : {0.04, 0.07, 0.1, 0.15, 0.2, 0.3})
      add("rattled", rattled(start, reach));
    deform(rattled(start, slightly));
    add("with defects", rattled(without_atom(start, random_.next() % start.size()), slightly));
    add("with defects", rattled(with_interstitial(start, random_), slightly));
    if (types_in(start).size() > 1)
      add("with defects", rattled(with_swapped_types(start, random_), slightly));
  }

  // A model may refuse a frame, as when two atoms are inside its short-range table.
  template <typename Work>
  static void attempt(Work work) {
    try {
      work();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  // Returns the frames half way and at the end, or none after a collapse.
  std::vector<Frame> run(const Frame& start, double temperature, std::size_t steps) {
    if (sampling_.poll) sampling_.poll();
    std::vector<Frame> frames;
    attempt([&] {
      Dynamics dynamics(sampling_.field, start, sampling_.masses, temperature, random_.next());
      for (std::size_t step = 1; step <= steps && dynamics.step(/*thermostat=*/true); ++step) {
        if (step == steps / 2 || step == steps) frames.push_back(dynamics.frame());
      }
    });
    return frames.size() == 2 ? frames : std::vector<Frame>();
  }

  // The frames go to the two lists in turn.
  void add(const std::string& name, const std::vector<Frame>& frames) {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      bool possible = false;
      attempt([&] {
        possible = !sampling_.field ||
                   std::ranges::all_of(sampling_.field(frames[i]).forces, [](double force) {
                     return std::abs(force) < largest_force;
                   });
      });
      if (!possible || frames[i].real_atoms() == 0) continue;
      Systems& list = i % 2 == 0 ? conditions.steering : conditions.checked;
      if (std::ranges::count(list, name, &System::name) == 0) list.push_back({name});
      std::ranges::find(list, name, &System::name)->frames.emplace_back(frames[i]).labels = {};
    }
  }

  // The melt is then cooled, because a cold disordered atom is the easiest to mistake for a
  // familiar one.
  void heat(const Frame& start) {
    Frame frame = start;
    double temperature = sampling_.temperature();
    bool melted = false;
    for (int stage = 0; stage < most_heating_stages && !melted; ++stage) {
      temperature *= heating_factor;
      const std::vector<Frame> frames = run(frame, temperature, stage_steps);
      if (frames.empty()) return;
      frame = frames.back();
      melted = rms_distance(start, frame) > melting_distance;
      add(melted ? "melted" : "heated", frames);
    }
    if (!melted) return;
    while (temperature > sampling_.temperature()) {
      temperature /= 3;
      const std::vector<Frame> frames = run(frame, temperature, stage_steps);
      if (frames.empty()) return;
      frame = frames.back();
      add("melted", frames);
    }
  }

  void add_defects(const Frame& start) {
    const auto add_run = [&](const char* name, const Frame& frame) {
      add(name, run(frame, sampling_.temperature(), stage_steps / 2));
    };
    add_run("cut", cut_slab(start, sampling_.rcut));
    add_run("with defects", without_atom(start, random_.next() % start.size()));
    add_run("with defects", with_interstitial(start, random_));
    if (types_in(start).size() > 1) add_run("with defects", with_swapped_types(start, random_));
  }

  const Sampling& sampling_;
  Random random_{1};
};

}  // namespace

std::vector<std::string> Conditions::missing() const {
  std::vector<std::string> names = {"melted", "cut", "squeezed", "with defects"};
  std::erase_if(names, [&](const std::string& name) {
    return std::ranges::count(steering, name, &System::name) > 0 &&
           std::ranges::count(checked, name, &System::name) > 0;
  });
  return names;
}

Conditions make_conditions(const Sampling& sampling, const Systems& from) {
  ConditionMaker maker(sampling);
  const std::vector<Frame> starts = starts_in(from);
  Progress progress("making other conditions", starts.size());
  for (const Frame& start : starts) {
    maker.add_all(start);
    progress.advance();
  }
  // The given frames may have other phases than the starts.
  const std::vector<const Frame*> given = shuffled_frames(from);
  maker.deform({*given.front(), *given.back()});
  return std::move(maker.conditions);
}

}  // namespace dpsinter

// Short trajectories lack the arrangements that take picoseconds to form, and a liquid may then
// stay in them. The guard keeps the forces right there, but at the original's cost. So a search
// that has the time runs its best model for longer, and learns from what that meets.
#include <Eigen/Core>

#include "compress/comparison.h"
#include "compress/search/trials.h"
#include "core/log.h"

namespace dpsinter::search {
namespace {

constexpr double share_of_time = 0.3;
// Each temperature has a run at each of these multiples. The hotter one soon meets the arrangements
// that are rare in the other.
constexpr std::array heatings = {1.0, 1.15};
constexpr std::size_t steps_between_frames = 200;
// A thermostat in every step would slow diffusion several times.
constexpr std::size_t steps_between_thermostats = 10;
// The runs of a solid end at the first of these numbers of frames, if they are still familiar. A
// liquid meets new arrangements in bursts, so its first picoseconds say little.
constexpr std::size_t least_frames = 100;
constexpr std::size_t most_frames = 500;
// Runs that cannot reach this many frames in their time are not started.
constexpr std::size_t fewest_useful_frames = 8;
// The frames that lead up to a collapse are left out.
constexpr std::size_t frames_before_collapse = 5;
// Runs count as familiar while at most this share of their atom-steps need the original.
constexpr double familiar_share = 0.002;
// The atoms of a solid stay within this mean distance of where they were, in Å.
constexpr double solid_distance = 1;
constexpr std::size_t late_atoms = 10000;
// The search takes at most this many atoms from the runs for each that it already learns from.
constexpr std::size_t new_atoms_per_old = 2;

// Returns a frame from each of the systems that have the most atoms, which take turns if they are
// too few.
std::vector<Frame> starting_frames(const Systems& systems, std::size_t count) {
  std::vector<const System*> largest;
  for (const System& system : systems) {
    if (!system.frames.empty()) largest.push_back(&system);
  }
  std::ranges::stable_sort(largest, std::greater(), [](const System* system) {
    return system->frames.size() * system->frames[0].size();
  });
  std::vector<Frame> starts;
  for (std::size_t run = 0; run < count; ++run) {
    const std::vector<Frame>& frames = largest[run % largest.size()]->frames;
    starts.push_back(roomy(frames[(run + 1) * frames.size() / (count + 1)]));
  }
  return starts;
}

class LongRuns {
 public:
  LongRuns(Evaluator& guarded, const Systems& from, const Sampling& sampling)
      : system_{sampled_prefix + from[0].name + ", long", from[0].type_map} {
    const std::vector<Frame> starts = starting_frames(from, heatings.size());
    for (const double temperature : sampling.temperatures) {
      for (std::size_t i = 0; i < heatings.size(); ++i) {
        runs_.push_back({Dynamics(field_of(guarded), starts[i], sampling.masses,
                                  heatings[i] * temperature, runs_.size())});
        atoms_ += starts[i].size();
      }
    }
  }

  std::size_t atom_steps_per_frame() const { return atoms_ * steps_between_frames; }
  std::size_t collapses() const { return std::ranges::count(runs_, true, &Run::collapsed); }

  // Adds a frame to each run that has not collapsed. `poll` is called before each step.
  void advance(const std::function<void()>& poll) {
    for (Run& run : runs_) {
      for (std::size_t step = 0; step < steps_between_frames && !run.collapsed; ++step) {
        poll();
        run.collapsed = !run.dynamics.step(step % steps_between_thermostats == 0);
        if (run.collapsed)
          run.frames.resize(std::max(run.frames.size(), frames_before_collapse) -
                            frames_before_collapse);
      }
      if (!run.collapsed) run.frames.emplace_back(run.dynamics.frame()).labels = {};
    }
  }

  // The tuning frames are every fourth of each run's second half, where a longer run would go on.
  FrameSets frames() const {
    FrameSets sets{.learning = {system_}, .tuning = {system_}};
    for (const Run& run : runs_) {
      for (std::size_t i = 0; i < run.frames.size(); ++i) {
        const bool tunes = 2 * i >= run.frames.size() && i % 4 == 3;
        (tunes ? sets.tuning : sets.learning)[0].frames.push_back(run.frames[i]);
      }
    }
    sets.tuning = thinned(sets.tuning, late_atoms);
    return sets;
  }

  // Returns whether the atoms of some run have left their places, as those of a liquid do.
  bool diffuse() const {
    return std::ranges::any_of(runs_, [](const Run& run) {
      if (run.frames.empty()) return false;
      const auto positions_of = [&](const Frame& frame) {
        return Eigen::Map<const Eigen::Matrix3Xd>(frame.positions[0].data(), 3,
                                                  static_cast<Eigen::Index>(frame.size()));
      };
      const Eigen::Matrix3Xd moved = positions_of(run.frames.back()) - positions_of(run.frames[0]);
      return (moved.colwise() - moved.rowwise().mean()).colwise().norm().mean() > solid_distance;
    });
  }

 private:
  struct Run {
    Dynamics dynamics;
    std::vector<Frame> frames;
    bool collapsed = false;
  };

  System system_;  // This has only the names.
  std::vector<Run> runs_;
  std::size_t atoms_ = 0;  // This counts all the runs together.
};

}  // namespace

bool learn_from_long_runs(Trials& trials, const Sampling& sampling) {
  if (trials.best() == nullptr || !trials.best()->model->guard) return false;
  const auto evaluator = quiet_evaluator(trials.best()->model, {.threads = trials.setup().threads});
  LongRuns runs(*evaluator, trials.learning(), sampling);
  const double seconds_per_frame =
      static_cast<double>(runs.atom_steps_per_frame()) * trials.best()->seconds;
  if (fewest_useful_frames * seconds_per_frame > share_of_time * trials.seconds_left()) {
    log_info("there is no time for long runs of frames this large");
    return false;
  }
  const auto familiar = [&] { return evaluator->guard_use().share() <= familiar_share; };
  const double left_at_end = (1 - share_of_time) * trials.seconds_left();
  for (std::size_t count = 1; count <= most_frames && trials.seconds_left() > left_at_end;
       ++count) {
    runs.advance([&] { trials.poll(); });
    if (count == least_frames && familiar() && !runs.diffuse()) break;
  }
  if (runs.collapses() > 0)
    log_warning("{} of the long runs met far larger forces than the frames have, and end there",
                runs.collapses());
  const FrameSets frames = runs.frames();
  if (frames.tuning[0].frames.empty()) return false;
  if (familiar()) {
    log_info("long runs at {:g} K stay in familiar surroundings", sampling.temperature());
    return false;
  }
  log_info("in long runs {:.2g}% of the atoms need the original, so the search learns from those",
           100 * evaluator->guard_use().share());
  const std::size_t atoms = new_atoms_per_old * count_atoms(trials.learning());
  trials.learn_from(thinned(frames.learning, atoms)[0], frames.tuning);
  return true;
}

}  // namespace dpsinter::search

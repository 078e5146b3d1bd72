#include "compress/search/frames.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "compress/calibration.h"
#include "compress/search/unusual.h"
#include "core/error.h"
#include "core/log.h"
#include "core/progress.h"
#include "engine/engines.h"
#include "measure/errors.h"
#include "measure/squeeze.h"

namespace dpsinter::search {
namespace {

constexpr std::size_t least_to_split = 20;  // Frames of a system, or short systems of one kind.
constexpr std::size_t tuning_atoms = 5000;
constexpr std::size_t held_out_atoms = 60000;
constexpr std::size_t most_starts = 32;
constexpr std::size_t least_moving_atoms = 32;
constexpr std::size_t warming_steps = 100;
constexpr std::size_t steps_between_frames = 25;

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
      std::set<int> types(frame.types.begin(), frame.types.end());
      types.erase(virtual_type);
      if (met.insert(types).second) groups[types].push_back({system.name, system.type_map});
      groups[types].back().frames.push_back(frame);
    }
  }
  return groups;
}

// Those just before a collapse are left out.
std::vector<Frame> run_from(Dynamics dynamics, std::size_t count) {
  std::vector<Frame> frames;
  for (std::size_t step = 1; frames.size() < count; ++step) {
    if (!dynamics.step(/*thermostat=*/true)) {
      frames.resize(frames.size() - std::min<std::size_t>(frames.size(), 3));
      break;
    }
    if (step <= warming_steps || step % steps_between_frames != 0) continue;
    frames.push_back(dynamics.frame());
    frames.back().labels = {};
  }
  return frames;
}

}  // namespace

ForceField field_of(Evaluator& evaluator) {
  return [&evaluator](const Frame& frame) { return as_labels(evaluator.compute(frame)); };
}

std::size_t count_frames(const Systems& systems) {
  std::size_t count = 0;
  for (const System& system : systems) count += system.frames.size();
  return count;
}

std::size_t count_atoms(const Systems& systems) {
  std::size_t count = 0;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) count += frame.real_atoms();
  }
  return count;
}

Frame roomy(Frame frame) {
  while (frame.cell.any_periodic() && frame.real_atoms() > 0 &&
         frame.real_atoms() < least_moving_atoms) {
    const auto length = [&](int axis) {
      return frame.cell.periodic[axis] ? norm(frame.cell.vectors[axis]) : HUGE_VAL;
    };
    std::array<std::size_t, 3> counts = {1, 1, 1};
    counts[std::min({0, 1, 2}, [&](int a, int b) { return length(a) < length(b); })] = 2;
    frame = replicate(frame, counts);
  }
  return frame;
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

double implied_temperature(const ForceField& field, const Systems& systems) {
  std::vector<double> found;
  for (const System& system : thinned(systems, 1000)) {
    for (const Frame& frame : system.frames) {
      found.push_back(
          with_context(system.name, [&] { return configurational_temperature(field, frame); }));
    }
  }
  std::ranges::sort(found);
  return std::clamp(10 * std::round(found[found.size() / 2] / 10), 300.0, 5000.0);
}

bool is_sampled(const System& system) { return system.name.starts_with(sampled_prefix); }

System Sampling::sample(const Systems& from, std::size_t atoms, std::uint64_t seed,
                        std::size_t* collapses) const {
  constexpr std::array<std::array<double, 2>, 4> heat_and_stretch = {
      {{1, 1}, {1.3, 1}, {1, 1.02}, {1.3, 0.98}}};
  const std::vector<const Frame*> starts = shuffled_frames(from);
  const std::size_t least_runs = std::max<std::size_t>(std::min(starts.size(), most_starts), 4);
  System system{is_sampled(from[0]) ? from[0].name : sampled_prefix + from[0].name,
                from[0].type_map};
  Random random({seed});
  Progress progress("sampling", atoms);
  for (std::size_t run = 0, found = 0, failures = 0; found < atoms || run < least_runs; ++run) {
    if (poll) poll();
    const Frame start = roomy(*starts[run % starts.size()]);
    const auto [heat, stretch] = heat_and_stretch[(run + run / std::lcm(starts.size(), 4U)) % 4];
    const std::size_t size = std::max<std::size_t>(start.real_atoms(), 1);
    const std::size_t share = std::min(atoms / least_runs, std::max<std::size_t>(atoms / 200, 900));
    const std::size_t count = std::clamp<std::size_t>((share + size - 1) / size, 1, 40);
    const std::vector<Frame> frames = run_from(
        {field, disturbed(start, 0, stretch, 0), masses, heat * temperature, random.next()}, count);
    if (collapses != nullptr && frames.size() < count) ++*collapses;
    failures = frames.empty() ? failures + 1 : 0;
    if (failures == 8) {
      fail("{}: the model's own dynamics collapse at {:g} K; give a lower --temperature, or frames",
           from[0].name, temperature);
    }
    system.frames.insert(system.frames.end(), frames.begin(), frames.end());
    progress.advance(std::min(frames.size() * size, atoms - std::min(found, atoms)));
    found += frames.size() * size;
  }
  return system;
}

System Sampling::squeeze(const Systems& from, std::size_t atoms) const {
  const std::vector<const Frame*> starts = shuffled_frames(from);
  System system{sampled_prefix + from[0].name + ", squeezed", from[0].type_map};
  const auto polled = [&](const Frame& frame) {
    if (poll) poll();
    return field(frame);
  };
  Progress progress("squeezing", atoms);
  for (std::size_t run = 0, found = 0; found < atoms; ++run) {
    const Frame start = roomy(*starts[run % starts.size()]);
    const std::vector<Frame> frames =
        squeezed_frames(polled, start, masses, rcut, temperature, run);
    system.frames.insert(system.frames.end(), frames.begin(), frames.end());
    const std::size_t size =
        std::max<std::size_t>(frames.size(), 1) * std::max<std::size_t>(start.real_atoms(), 1);
    progress.advance(std::min(size, atoms - found));
    found += size;
  }
  if (atoms > 0 && system.frames.empty())
    log_warning(
        "the original collapses as soon as atoms are drawn together, so training has no squeezed "
        "frames");
  return system;
}

Explorer::Explorer(const std::shared_ptr<const Model>& model, const Systems& systems,
                   std::optional<double> temperature, int threads)
    : evaluator(make_evaluator(model, {.precision = DType::float32, .threads = threads})),
      sampling{field_of(*evaluator), masses_of(model->type_map, model->ntypes),
               temperature ? *temperature : implied_temperature(field_of(*evaluator), systems),
               model->rcut()} {
  if (!(sampling.temperature >= 1 && sampling.temperature <= 1e6))
    fail("the temperature is {} K, expected 1 to 1e6", sampling.temperature);
}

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
    const std::size_t atoms = 3000 / starts.size() + 1;
    sets.sampled = true;
    sets.learning.push_back(start);
    sets.learning.push_back(sampling.sample({start}, 2 * atoms, 1));
    sets.tuning.push_back(sampling.sample({start}, atoms, 2));
    sets.held_out.push_back(sampling.sample({start}, 2 * atoms, 3, &sets.collapses));
  }
  if (sets.collapses > 0)
    log_warning("the dynamics collapsed in {} of the runs for checking, which are cut short",
                sets.collapses);
  if (sets.sampled) {
    log_info("{}sampled frames by short dynamics at {:g} K, hotter and strained ones too",
             structures ? "" : "the data has too few frames, so ", sampling.temperature);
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

#include "compress/search/frames.h"

#include <algorithm>
#include <map>
#include <set>

#include "compress/calibration.h"
#include "core/error.h"
#include "core/log.h"
#include "engine/engines.h"
#include "measure/errors.h"

namespace dpsinter::search {
namespace {

constexpr std::size_t least_to_split = 8;  // Frames of a system, or short systems of one kind.
constexpr std::size_t tuning_atoms = 5000;
constexpr std::size_t held_out_atoms = 60000;
constexpr const char* sampled_prefix = "dynamics from ";
constexpr std::size_t warming_steps = 100;
constexpr std::size_t steps_between_frames = 25;

// The frames between two percentages of the way through.
System part_of(const System& system, std::size_t from, std::size_t to) {
  const std::size_t size = system.frames.size();
  const Frame* frames = system.frames.data();
  return {
      system.name, system.type_map, {frames + (from * size + 99) / 100, frames + to * size / 100}};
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

System Sampling::sample(const std::vector<const Frame*>& starts, const System& like,
                        std::size_t atoms, std::uint64_t seed) const {
  constexpr std::array<std::array<double, 2>, 4> heat_and_stretch = {
      {{1, 1}, {1.3, 1}, {1, 1.02}, {1.3, 0.98}}};
  System system{is_sampled(like) ? like.name : sampled_prefix + like.name, like.type_map};
  Random random({seed});
  for (std::size_t run = 0, found = 0, failures = 0; found < atoms || run % 4 != 0; ++run) {
    if (poll) poll();
    const Frame& start = *starts[(run + run / 4) % starts.size()];
    const auto [heat, stretch] = heat_and_stretch[run % 4];
    const std::size_t size = std::max<std::size_t>(start.real_atoms(), 1);
    const std::size_t count =
        std::clamp<std::size_t>(std::max(atoms / 200, std::size_t{900}) / size, 1, 40);
    const std::vector<Frame> frames = run_from(
        {field, disturbed(start, 0, stretch, 0), masses, heat * temperature, random.next()}, count);
    failures = frames.empty() ? failures + 1 : 0;
    if (failures == 8) {
      fail("{}: the model's own dynamics collapse at {:g} K; give a lower --temperature, or frames",
           like.name, temperature);
    }
    system.frames.insert(system.frames.end(), frames.begin(), frames.end());
    found += frames.size() * size;
  }
  return system;
}

Explorer::Explorer(const std::shared_ptr<const Model>& model, const Systems& systems,
                   std::optional<double> temperature, int threads)
    : evaluator(make_evaluator(model, {.precision = DType::float32, .threads = threads})),
      sampling{field_of(*evaluator), masses_of(model->type_map, model->ntypes()),
               temperature ? *temperature : implied_temperature(field_of(*evaluator), systems)} {
  if (!(sampling.temperature >= 1 && sampling.temperature <= 1e6))
    fail("the temperature is {} K, expected 1 to 1e6", sampling.temperature);
}

FrameSets divide(const Systems& systems, bool structures, const Sampling& sampling) {
  FrameSets sets;
  std::map<std::set<int>, std::vector<const System*>> short_ones;  // By their elements.
  for (const System& system : systems) {
    if (structures || system.frames.size() < least_to_split) {
      const std::vector<int>& types = system.frames[0].types;
      short_ones[{types.begin(), types.end()}].push_back(&system);
      continue;
    }
    const bool few = system.frames.size() < 20;
    sets.learning.push_back(part_of(system, 0, few ? 40 : 50));
    sets.tuning.push_back(part_of(system, few ? 40 : 55, 68));
    sets.held_out.push_back(part_of(system, 80, 100));
    sets.split = true;
  }
  for (const auto& entry : short_ones) {
    const std::vector<const System*>& group = entry.second;
    const bool deals = !structures && group.size() >= least_to_split;
    (deals ? sets.split : sets.sampled) = true;
    std::vector<const Frame*> starts;
    for (std::size_t i = 0; i < group.size(); ++i) {
      Systems& set = !deals || i % 2 == 0 ? sets.learning
                     : i % 4 == 1         ? sets.tuning
                                          : sets.held_out;
      set.push_back(*group[i]);
      for (const Frame& frame : group[i]->frames) starts.push_back(&frame);
    }
    if (deals) continue;
    const std::size_t atoms = 3000 / short_ones.size() + 1;
    sets.learning.push_back(sampling.sample(starts, *group[0], 2 * atoms, 1));
    sets.tuning.push_back(sampling.sample(starts, *group[0], atoms, 2));
    sets.held_out.push_back(sampling.sample(starts, *group[0], 2 * atoms, 3));
  }
  if (sets.sampled) {
    log_info("{}sampled frames by short dynamics at {:g} K, hotter and strained ones too",
             structures ? "" : "the data has too few frames, so ", sampling.temperature);
  }
  sets.tuning = thinned(sets.tuning, tuning_atoms);
  sets.held_out = thinned(sets.held_out, held_out_atoms);
  return sets;
}

}  // namespace dpsinter::search

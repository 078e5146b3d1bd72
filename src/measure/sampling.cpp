#include "measure/sampling.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/log.h"
#include "core/progress.h"
#include "engine/engines.h"
#include "measure/edits.h"
#include "measure/errors.h"
#include "measure/squeeze.h"

namespace dpsinter {
namespace {

constexpr std::size_t most_starts = 32;
constexpr std::size_t most_temperatures = 16;
constexpr std::size_t least_moving_atoms = 32;
constexpr std::size_t warming_steps = 100;
constexpr std::size_t steps_between_frames = 25;

// The frames just before a collapse are left out.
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

std::vector<Frame> rattled_copies(const Frame& frame, std::size_t count, Random& random) {
  // Atoms in a solid at room temperature are about this far from their sites, in Å.
  constexpr double most_rattle = 0.1;
  std::vector<Frame> copies(count);
  for (Frame& copy : copies) {
    const double rattle = most_rattle * std::sqrt(random.uniform());
    copy = disturbed(frame, rattle, 1, random.next());
  }
  return copies;
}

}  // namespace

ForceField field_of(Evaluator& evaluator) {
  return [&evaluator](const Frame& frame) { return as_labels(evaluator.compute(frame)); };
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

Frame disturbed(Frame frame, double rattle, double stretch, std::uint64_t seed) {
  Random random({seed, frame.size()});
  for (Vec3& vector : frame.cell.vectors) vector = scaled(vector, stretch);
  for (Vec3& position : frame.positions) {
    for (double& x : position) x = stretch * x + rattle * random.normal();
  }
  frame.labels = {};
  return frame;
}

System borderline_copies(const System& sample, std::size_t wanted) {
  constexpr double most_rattle = 0.1;  // In Å.
  constexpr double usual_stretch = 0.035;
  // The descriptors of a hot or molten sample vary so much that a guard takes even a squeeze of 7%
  // for familiar. So every third copy is squeezed further.
  constexpr double most_squeeze = 0.085;
  constexpr double usual_shear = 0.015;
  System copies{sample.name + ", rattled", sample.type_map};
  Random random({sample.frames.size()});
  for (std::size_t i = 0, atoms = 0; atoms < wanted && i < wanted; ++i) {
    const double stretch = 1 + (i % 3 == 2 ? -most_squeeze * std::sqrt(random.uniform())
                                           : usual_stretch * (2 * random.uniform() - 1));
    Mat3 strain = {{{stretch, 0, 0}, {0, stretch, 0}, {0, 0, stretch}}};
    for (Vec3& row : strain) {
      for (double& entry : row) entry += usual_shear * random.normal();
    }
    Frame frame =
        disturbed(sample.frames[i % sample.frames.size()], most_rattle * random.uniform(), 1, i);
    if (i % 2 == 1 && frame.real_atoms() > 1)
      frame = without_atom(frame, random.next() % frame.size());
    copies.frames.push_back(deformed(std::move(frame), strain));
    atoms += copies.frames.back().centre_count();
  }
  return copies;
}

bool is_sampled(const System& system) { return system.name.starts_with(sampled_prefix); }

System Sampling::sample(const Systems& from, std::size_t atoms, std::uint64_t seed,
                        std::size_t* collapses) const {
  constexpr std::array<std::array<double, 2>, 4> heat_and_stretch = {
      {{1, 1}, {1.3, 1}, {1, 1.02}, {1.3, 0.98}}};
  const std::vector<const Frame*> starts = shuffled_frames(from);
  const std::size_t least_runs =
      std::max<std::size_t>(std::min(starts.size(), most_starts), 4) * temperatures.size();
  System system{is_sampled(from[0]) ? from[0].name : sampled_prefix + from[0].name,
                from[0].type_map};
  Random random({seed});
  Progress progress("sampling", atoms);
  std::vector<std::size_t> failures(temperatures.size());
  for (std::size_t run = 0, found = 0; found < atoms || run < least_runs; ++run) {
    if (poll) poll();
    const double temperature = temperatures[run % temperatures.size()];
    const std::size_t turn = run / temperatures.size();
    const Frame start = roomy(*starts[turn % starts.size()]);
    const auto [heat, stretch] = heat_and_stretch[(turn + turn / std::lcm(starts.size(), 4U)) % 4];
    const std::size_t size = std::max<std::size_t>(start.real_atoms(), 1);
    const std::size_t share = std::min(atoms / least_runs, std::max<std::size_t>(atoms / 200, 900));
    const std::size_t count = std::clamp<std::size_t>((share + size - 1) / size, 1, 40);
    const Frame strained = disturbed(start, 0, stretch, 0);
    const std::vector<Frame> frames =
        field ? run_from({field, strained, masses, heat * temperature, random.next()}, count)
              : rattled_copies(strained, count, random);
    if (collapses != nullptr && frames.size() < count) ++*collapses;
    std::size_t& in_a_row = failures[run % temperatures.size()];
    in_a_row = frames.empty() ? in_a_row + 1 : 0;
    if (in_a_row == 8) {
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
        squeezed_frames(polled, start, masses, rcut, temperature(), run);
    system.frames.insert(system.frames.end(), frames.begin(), frames.end());
    const std::size_t size =
        std::max<std::size_t>(frames.size(), 1) * std::max<std::size_t>(start.real_atoms(), 1);
    progress.advance(std::min(size, atoms - found));
    found += size;
  }
  if (atoms > 0 && system.frames.empty())
    log_warning(
        "the dynamics collapse as soon as atoms are drawn together, so training has no squeezed "
        "frames");
  return system;
}

std::vector<double> sampling_temperatures(std::vector<double> given, const ForceField& field,
                                          const Systems& systems) {
  if (given.empty()) return {implied_temperature(field, systems)};
  if (given.size() > most_temperatures)
    fail("{} temperatures are past the limit of {}", given.size(), most_temperatures);
  for (const double value : given) {
    if (!(value >= 1 && value <= 1e6)) fail("the temperature is {} K, expected 1 to 1e6", value);
  }
  std::ranges::sort(given);
  return given;
}

Sampling sampling_with(const std::shared_ptr<const Model>& model, const Systems& systems,
                       const std::vector<double>& temperatures, int threads) {
  const std::shared_ptr<Evaluator> evaluator =
      make_evaluator(model, {.precision = DType::float32, .threads = threads});
  const ForceField field = [evaluator](const Frame& frame) {
    return as_labels(evaluator->compute(frame));
  };
  return {field, masses_of(model->type_map, model->ntypes),
          sampling_temperatures(temperatures, field, systems), model->rcut()};
}

}  // namespace dpsinter

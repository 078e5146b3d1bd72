#include "tune/sample.h"

#include <algorithm>
#include <numbers>

#include "measure/errors.h"

namespace dpsinter::tune {
namespace {

// A force stands out at this many times the RMS force, and an error at this many times the budget.
constexpr double notable_factor = 3.5;
// The mean number of neighbours comes from about this many centres.
constexpr std::size_t counted_centres = 100;

Frame portion_of(Frame frame, const Ranks& ranks) {
  const std::size_t centres = frame.centre_count();
  frame.ghosts.resize(frame.size());
  for (std::size_t atom = 0, seen = 0; atom < frame.size(); ++atom) {
    if (frame.is_centre(atom)) frame.ghosts[atom] = seen++ * ranks.count / centres != ranks.rank;
  }
  return frame;
}

}  // namespace

void Sample::count_neighbors(double rcut) {
  NeighborGrid grid;
  grid.build(frame, rcut);
  const std::vector<std::uint32_t>& centres = grid.centres();
  std::vector<Neighbor> buffer;
  ErrorSum counts;
  for (std::size_t i = 0; i < centres.size(); i += centres.size() / counted_centres + 1)
    counts.add(static_cast<double>(grid.find(centres[i], buffer).size()));
  neighbors = counts.mean();
  volume = static_cast<double>(centres.size()) * 4 * std::numbers::pi / 3 * std::pow(rcut, 3) /
           (neighbors + 1);
}

void Sample::find_notable(const Result& result, const Budget& budget) {
  const std::vector<double>& forces = frame.labels.forces;
  ErrorSum sizes;
  for (std::size_t i = 0; i < forces.size(); ++i) {
    if (core[i / 3]) sizes.add(forces[i]);
  }
  for (std::size_t i = 0; i < forces.size(); ++i) {
    const bool stands_out = std::abs(forces[i]) > notable_factor * sizes.rmse() ||
                            std::abs(result.forces[i] - forces[i]) > notable_factor * budget.force;
    if (result.guard_weights[i / 3] > 0 || (core[i / 3] && stands_out)) notable[i / 3] = true;
  }
}

double Sample::energy_per_atom() const {
  return frame.labels.energy.value() / static_cast<double>(frame.centre_count());
}

double SampleErrors::budget_used(const Budget& budget) const {
  return std::max({force / budget.force, largest / (largest_allowance * budget.force),
                   std::abs(energy) / budget.energy, stress / budget.stress});
}

SampleErrors errors_on(const Sample& sample, const Result& result) {
  const Labels& labels = sample.frame.labels;
  ErrorSum forces;
  for (std::size_t i = 0; i < result.forces.size(); ++i) {
    if (sample.core[i / 3]) forces.add(result.forces[i] - labels.forces[i]);
  }
  ErrorSum stress;
  for (std::size_t i = 0; i < result.virial.size(); ++i)
    stress.add((result.virial[i] - labels.virial[i]) / sample.volume);
  return {.force = forces.rmse(),
          .largest = forces.max(),
          .energy = (result.energy - labels.energy.value()) /
                    static_cast<double>(sample.frame.centre_count()),
          .stress = stress.rmse()};
}

Result compute_together(Evaluator& evaluator, const Frame& frame, const Ranks& ranks) {
  Result result;
  ranks.fail_together([&] { evaluator.compute(portion_of(frame, ranks), result); });
  ranks.sum({&result.energy, 1});
  ranks.sum(result.virial);
  for (std::vector<double>* values : {&result.forces, &result.atomic_energy, &result.guard_weights})
    ranks.sum(*values);
  return result;
}

}  // namespace dpsinter::tune

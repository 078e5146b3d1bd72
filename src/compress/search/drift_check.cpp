#include <algorithm>

#include "compress/calibration.h"
#include "compress/search/checks.h"
#include "core/error.h"

namespace dpsinter::search {
namespace {

constexpr double allowed_drift = 0.01;  // In meV per atom per ps.
// A slope that is this many times its usual size by chance comes once in some hundred runs.
constexpr double allowed_noise = 4;
constexpr std::size_t distribution_bins = 100;
constexpr std::size_t plotted_energies = 200;

std::vector<PairCurves> distributions_of(const Model& model, const RadialDistribution& original,
                                         const RadialDistribution& compressed) {
  std::vector<double> distances(distribution_bins);
  for (std::size_t bin = 0; bin < distribution_bins; ++bin) distances[bin] = original.distance(bin);
  std::vector<PairCurves> all;
  for (std::size_t a = 0; a < model.ntypes; ++a) {
    for (std::size_t b = a; b < model.ntypes; ++b) {
      if (original.of(a, b).empty()) continue;
      all.push_back({{element_name(model, a), element_name(model, b)},
                     distances,
                     {original.of(a, b), compressed.of(a, b)}});
    }
  }
  return all;
}

}  // namespace

DriftCheck::DriftCheck(Evaluator& original, const Systems& systems, double temperature)
    : temperature_(temperature),
      range_(std::min(original.model().rcut(), 8.0)),
      has_caveats_(!original.model().caveats.empty()) {
  const Frame frame = roomy(typical_frame(systems));
  const Model& model = original.model();
  steps_ = std::clamp<std::size_t>(400'000 / std::max<std::size_t>(frame.size(), 1), 400, 2000);
  // An original that collapses shows nothing, so it gets a lower temperature.
  for (int attempt = 0; attempt < 5; ++attempt, temperature_ /= 2) {
    Dynamics dynamics(field_of(original), frame, masses_of(model.type_map, model.ntypes),
                      temperature_, 1);
    std::size_t warmed = 0;
    while (warmed < steps_ / 8 && dynamics.step(/*thermostat=*/true)) ++warmed;
    if (warmed < steps_ / 8) continue;
    start_ = dynamics;
    expected_ = run_with(original);
    if (expected_->energies.size() == steps_) return;
  }
  obstacle_ = fmt::format(
      "the original's own dynamics collapse, from {:g} K down to {:g} K, so no drift can be "
      "checked",
      temperature, 2 * temperature_);
}

DriftCheck::Run DriftCheck::run_with(Evaluator& evaluator) const {
  Dynamics dynamics = start_.value();
  dynamics.use(field_of(evaluator));
  Run run{{}, {evaluator.model().ntypes, range_, distribution_bins}};
  const auto atoms = static_cast<double>(std::max<std::size_t>(dynamics.frame().real_atoms(), 1));
  evaluator.take_overflow();
  // The first steps still have the thermostat's last kick in them.
  if (!dynamics.step(false) || !dynamics.step(false)) return run;
  const double first = dynamics.shadow_energy();
  while (run.energies.size() < steps_ && dynamics.step(false)) {
    run.energies.push_back(1e3 * (dynamics.shadow_energy() - first) / atoms);
    if (run.energies.size() % 10 == 1) run.distribution.add(dynamics.frame());
  }
  run.overflowed = evaluator.take_overflow().overflowed_atoms > 0;
  return run;
}

// The size of the slope of a straight line through the energies. Infinite after a collapse.
double DriftCheck::rate(const Run& run) const {
  if (run.energies.size() < steps_) return HUGE_VAL;
  double moment = 0;
  double square = 0;
  for (std::size_t i = 0; i < steps_; ++i) {
    const double time = static_cast<double>(i) - static_cast<double>(steps_ - 1) / 2;
    moment += time * run.energies[i];
    square += time * time;
  }
  return std::abs(moment / square) / (1e-3 * start_.value().timestep());
}

// An energy that jumps, as it does when sel overflows, walks at random, and one run's slope is then
// a matter of luck. This is the usual slope of such a walk, from the scatter of its steps between
// twenty blocks. A steady drift does not add to it.
double DriftCheck::wander(const Run& run) const {
  constexpr std::size_t blocks = 20;
  if (run.energies.size() < steps_) return 0;
  const std::size_t length = steps_ / blocks;
  ErrorSum changes;
  for (std::size_t block = 1; block < blocks; ++block) {
    double change = 0;
    for (std::size_t i = block * length; i < (block + 1) * length; ++i)
      change += (run.energies[i] - run.energies[i - length]) / static_cast<double>(length);
    changes.add(change);
  }
  const double square = std::max(std::pow(changes.rmse(), 2) - std::pow(changes.mean(), 2), 0.0);
  // Means of blocks differ by 2/3 of a step's variance, and a slope has 6/5 of it over the count.
  return std::sqrt(1.5 * 1.2 * square / blocks) /
         (1e-3 * start_.value().timestep() * static_cast<double>(length));
}

void DriftCheck::run(Evaluator& compressed, Findings& findings) const {
  if (!obstacle_.empty()) return;
  const Run& expected = expected_.value();
  const Run found = run_with(compressed);
  const double original_rate = rate(expected);
  // The two runs part ways, so either may meet jumps of the original that the other is spared.
  const bool jumps = has_caveats_ || expected.overflowed || found.overflowed;
  const double noise = std::max(wander(expected), jumps ? wander(found) : 0);
  findings.checks.push_back({Check::Kind::drift, rate(found),
                             std::max(allowed_drift, 2 * original_rate + allowed_noise * noise)});
  if (expected.overflowed || found.overflowed)
    findings.warnings.push_back(
        fmt::format("The original's sel overflows in dynamics at {:g} K, and its energy jumps "
                    "where that happens.",
                    temperature_));
  if (std::max(original_rate, noise) > allowed_drift) {
    findings.warnings.push_back(fmt::format(
        "The original does not conserve energy. At {:g} K it drifts by {:.2g} meV per atom per ps, "
        "and {} by {:.2g} through chance alone, so the limit on the drift is above the usual {:g}.",
        temperature_, original_rate, jumps ? "its jumps move either model's run" : "may do so",
        noise, allowed_drift));
  }
  Drift drift{.temperature = temperature_,
              .timestep = start_.value().timestep(),
              .steps = steps_,
              .atoms = start_.value().frame().real_atoms(),
              .original_rate = original_rate,
              .noise = noise,
              .radial_distributions =
                  distributions_of(compressed.model(), expected.distribution, found.distribution)};
  for (std::size_t i = 0; i < steps_; i += steps_ / plotted_energies) {
    drift.time.push_back(1e-3 * drift.timestep * static_cast<double>(i));
    drift.energy.original.push_back(expected.energies[i]);
    if (i < found.energies.size()) drift.energy.compressed.push_back(found.energies[i]);
  }
  findings.drift = std::move(drift);
}

}  // namespace dpsinter::search

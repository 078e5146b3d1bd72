#include "compress/ruin.h"

#include <algorithm>

#include "compress/comparison.h"
#include "core/error.h"
#include "measure/probes.h"
#include "measure/sampling.h"

namespace dpsinter {
namespace {

constexpr double ruinous_fraction = 0.25;  // Of the RMS force.
constexpr double harmless_error = 1e-3;    // In eV/Å.
constexpr double usual_force = 1;          // In eV/Å: the RMS in a hot solid or a liquid.
constexpr double showing_rattle = 0.05;    // In Å, which is about that of a solid at 300 K.

// RMS force components of one system, or of all. Atoms' values take their place if there is no
// energy.
struct ForceGap {
  ErrorSum size;  // Of the expected forces.
  ErrorSum error;

  void add(const Head& head, const Frame& frame, const std::vector<double>& expected,
           const std::vector<double>& found) {
    for (std::size_t k = 0; k < expected.size(); ++k) {
      const int type = frame.types[k / (expected.size() / frame.size())];
      if (type == virtual_type || head.skips(type)) continue;
      size.add(expected[k]);
      error.add(found[k] - expected[k]);
    }
  }
};

struct ForceGaps {
  ForceGap all;
  std::vector<ForceGap> by_system;
};

// From the forces of `reference`, or if that is null from the labels.
ForceGaps force_gaps(Evaluator& evaluator, Evaluator* reference,
                     const std::vector<System>& systems) {
  ForceGaps gaps;
  Result expected, found;
  const Request request = request_for(evaluator.model());
  const auto compared = request.values ? &Result::atomic_values : &Result::forces;
  for (const System& system : systems) {
    ForceGap& own = gaps.by_system.emplace_back();
    for (const Frame& frame : system.frames) {
      with_context(system.name, [&] {
        if (reference != nullptr) reference->compute(frame, expected, request);
        evaluator.compute(frame, found, request);
      });
      const auto& forces = reference != nullptr ? expected.*compared : frame.labels.forces;
      for (ForceGap* gap : {&own, &gaps.all})
        gap->add(evaluator.model().head(), frame, forces, found.*compared);
    }
  }
  return gaps;
}

// A relaxed system has almost no forces of its own, so those of all the systems set its scale,
// unless a collapsed frame has made them huge.
bool is_ruined(const ForceGap& gap, const ForceGap& all) {
  const double scale = std::max(gap.size.rmse(), std::min(all.size.rmse(), usual_force));
  return gap.error.rmse() > std::max(ruinous_fraction * scale, harmless_error);
}

bool fits_labels(Evaluator& result, Evaluator& original, const std::vector<System>& systems) {
  const ForceGaps after = force_gaps(result, nullptr, systems);
  if (after.all.error.count() == 0) return false;
  const ForceGaps before = force_gaps(original, nullptr, systems);
  for (std::size_t s = 0; s < systems.size(); ++s) {
    const ForceGap& gap = after.by_system[s];
    if (is_ruined(gap, after.all) && gap.error.rmse() > before.by_system[s].error.rmse())
      return false;
  }
  return true;
}

}  // namespace

void require_unruined(const Model& result, const RuinCheck& check) {
  const EngineOptions engine{.threads = check.threads};
  const auto evaluator = quiet_evaluator(std::make_shared<const Model>(result), engine);
  const auto original = check.original ? quiet_evaluator(check.original, engine) : nullptr;
  std::vector<System> systems = thinned(check.systems, ruin_check_atoms);
  if (original && check.trained_on_labels && fits_labels(*evaluator, *original, systems)) return;
  if (original && systems.empty()) systems = {make_probes(*original)};

  ForceGaps gaps = force_gaps(*evaluator, original.get(), systems);
  // The forces in a perfect crystal are zero in any model, however bad.
  if (original && gaps.all.size.rmse() < still_force) {
    std::uint64_t seed = 0;
    for (System& system : systems) {
      for (Frame& frame : system.frames) frame = disturbed(roomy(frame), showing_rattle, 1, ++seed);
    }
    gaps = force_gaps(*evaluator, original.get(), systems);
  }
  for (std::size_t s = 0; s < systems.size(); ++s) {
    const ForceGap& gap = gaps.by_system[s];
    if (!is_ruined(gap, gaps.all)) continue;
    if (!result.head().is_energy()) {
      fail(
          "the result is ruined: on {} its error is {:.2g}, on atomic values of {:.2g}. Remove "
          "less; {}",
          systems[s].name, gap.error.rmse(), gap.size.rmse(), check.way_on);
    }
    fail(
        "the result is ruined: on {} its force error is {:.2g} eV/Å, on forces of {:.2g}. Remove "
        "less, or train for longer or with a lower start_lr; {}",
        systems[s].name, gap.error.rmse(), gap.size.rmse(), check.way_on);
  }
}

}  // namespace dpsinter

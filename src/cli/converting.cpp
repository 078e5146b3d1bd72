#include "cli/converting.h"

#include <fmt/ranges.h>

#include "compress/comparison.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "measure/probes.h"

namespace dpsinter::cli {
namespace {

struct ProbedDifference {
  Errors errors;
  ErrorSum force;  // Of the first model.
};

// The back ends differ in which neighbours they drop, so frames that overflow `sel` count only if
// there are no others.
ProbedDifference probe_difference(Model before, Model after) {
  const auto first = std::make_shared<const Model>(std::move(before));
  const System probes = make_probes(*quiet_evaluator(first, {}));
  const EngineOptions exact{.precision = DType::float64, .tables = false};
  const auto original = quiet_evaluator(first, exact);
  const auto converted = quiet_evaluator(std::make_shared<const Model>(std::move(after)), exact);
  ProbedDifference fitting;
  ProbedDifference overflowing;
  for (const Frame& frame : probes.frames) {
    const Result expected = original->compute(frame);
    ProbedDifference& difference = expected.overflowed_atoms == 0 ? fitting : overflowing;
    difference.errors.add(frame, as_labels(expected), converted->compute(frame));
    for (const double component : expected.forces) difference.force.add(component);
  }
  return fitting.force.count() > 0 ? fitting : overflowing;
}

}  // namespace

Argument allow_changes_argument(bool& allowed) {
  return {"--allow-changes", &allowed,
          "Write the file even if its results differ from the input's"};
}

void write_conversion(Conversion conversion, const Allowance& allowance, bool allow_changes) {
  const std::string name = conversion.output.string();
  const auto [errors, force] = with_context(name + ": on probe structures", [&] {
    return probe_difference(std::move(conversion.before), std::move(conversion.after));
  });
  const std::string measured = fmt::format(
      "on probe structures, forces of {:.3g} eV/Å RMS change by {:.2g} eV/Å, and energies by up to "
      "{:.2g} eV per atom",
      force.rmse(), errors.force.rmse(), errors.energy_per_atom.max());
  const bool within = errors.force.rmse() <= allowance.force_share * force.rmse() &&
                      errors.energy_per_atom.max() <= allowance.energy_per_atom;
  if (within && conversion.changes.empty()) {
    log_info("{}", measured);
  } else {
    conversion.changes.push_back(measured);
    const std::string changes = fmt::format("{}", fmt::join(conversion.changes, "; "));
    if (!allow_changes) {
      fail("{} would be another model: {}. To write it all the same, add --allow-changes", name,
           changes);
    }
    log_warning("{} is another model: {}", name, changes);
  }
  write_file(conversion.output, conversion.bytes);
  log_info("wrote {}", name);
}

}  // namespace dpsinter::cli

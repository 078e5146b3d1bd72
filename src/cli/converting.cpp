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
  ErrorSum size;  // This is that of the first model's forces, or of its atoms' values.
};

// The back ends differ in which neighbours they drop, so frames that overflow `sel` count only if
// there are no others.
ProbedDifference probe_difference(Model before, Model after) {
  const auto first = std::make_shared<const Model>(std::move(before));
  const System probes =
      make_probes(*quiet_evaluator(std::make_shared<const Model>(short_range_part(*first)), {}));
  const EngineOptions exact{.precision = DType::float64, .tables = false};
  const auto original = quiet_evaluator(first, exact);
  const auto converted = quiet_evaluator(std::make_shared<const Model>(std::move(after)), exact);
  const Request request = request_for(*first);
  ProbedDifference fitting;
  ProbedDifference overflowing;
  for (const Frame& frame : probes.frames) {
    if (first->long_range && !frame.cell.any_periodic()) continue;
    const Result expected = original->compute(frame, request);
    ProbedDifference& difference = expected.overflowed_atoms == 0 ? fitting : overflowing;
    difference.errors.add(first->head(), frame, as_labels(expected),
                          converted->compute(frame, request));
    add_sizes(first->head(), frame, expected, difference.size);
  }
  return fitting.size.count() > 0 ? fitting : overflowing;
}

}  // namespace

Argument allow_changes_argument(bool& allowed) {
  return {"--allow-changes", &allowed,
          "Write the file even if its results differ from the input's"};
}

void write_conversion(Conversion conversion, const Allowance& allowance, bool allow_changes) {
  const std::string name = conversion.output.string();
  const bool of_energy = conversion.before.head().is_energy();
  const auto [errors, size] = with_context(name + ": on probe structures", [&] {
    return probe_difference(std::move(conversion.before), std::move(conversion.after));
  });
  const double change = (of_energy ? errors.force : errors.atomic_values).rmse();
  const std::string measured =
      of_energy ? fmt::format(
                      "on probe structures, forces of {:.3g} eV/Å RMS change by {:.2g} eV/Å, and "
                      "energies by up to "
                      "{:.2g} eV per atom",
                      size.rmse(), change, errors.energy_per_atom.max())
                : fmt::format("on probe structures, atomic values of {:.3g} RMS change by {:.2g}",
                              size.rmse(), change);
  const bool within = change <= allowance.force_share * size.rmse() &&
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

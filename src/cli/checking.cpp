#include "cli/checking.h"

#include "core/error.h"

namespace dpsinter::cli {

Arguments check_arguments(CompressOptions& options, std::vector<std::string>& structures) {
  constexpr std::pair<double, double> budgets = {1e-30, 1e3};
  return {
      {"--data", &options.data, "Systems like those that the model will meet. They need no labels"},
      {"--structure", &structures, "In place of --data: structures to start short dynamics from"},
      {"--temperature",
       &options.temperatures,
       "One or more for the dynamics, in K (default: from the size of the frames' forces)",
       {},
       {{1, 1e6}}},
      {"--max-force-error",
       &options.budget.max_force_error,
       "The budget for the RMS force error against the original, in eV/Å",
       {},
       budgets},
      {"--max-energy-error",
       &options.budget.max_energy_error,
       "In eV per atom (default: a tenth of the force's figure)",
       {},
       budgets},
      {"--max-stress-error",
       &options.budget.max_stress_error,
       "In eV/Å³ (default: a tenth of the force's figure)",
       {},
       budgets},
      {"--max-error",
       &options.budget.max_error,
       "For a dipole or any other output but an energy: the budget for the RMS error of the atoms' "
       "values",
       {},
       {{1e-30, 1e30}}},
      head_argument(options.head),
      {"--properties", &options.properties,
       "Compare the cell, elastic constants, vacancies and phonons of the first frame, a crystal"},
      {"--report", &options.report, "An HTML file to write the evidence to"}};
}

void use_structures(CompressOptions& options, const std::vector<std::string>& structures) {
  if (structures.empty()) return;
  if (!options.data.empty()) fail("give only one of --data and --structure");
  options.data = structures;
  options.structures = true;
}

Argument large_error_argument(bool& allowed) {
  return {"--allow-large-error", &allowed, "Write the result even if its error is large"};
}

void conclude(const Report& report, bool json) {
  print_text(json ? to_json_text(report) : to_text(report));
  if (!report.failure.empty()) fail("{}", report.failure);
}

}  // namespace dpsinter::cli

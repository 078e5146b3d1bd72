#include "cli/checking.h"

#include "core/error.h"

namespace dpsinter::cli {

Arguments check_arguments(CompressOptions& files, search::CheckOptions& checks,
                          std::vector<std::string>& structures) {
  constexpr std::pair<double, double> budgets = {1e-30, 1e3};
  return {
      {"--data", &files.data, "Systems like those that the model will meet. They need no labels"},
      {"--structure", &structures, "In place of --data: structures to start short dynamics from"},
      {"--temperature",
       &files.temperature,
       "Of the dynamics, in K (default: from the size of the frames' forces)",
       {},
       {{1, 1e6}}},
      {"--max-force-error",
       &checks.max_force_error,
       "The budget for the RMS force error against the original, in eV/Å",
       {},
       budgets},
      {"--max-energy-error",
       &checks.max_energy_error,
       "In eV per atom (default: a tenth of the force's figure)",
       {},
       budgets},
      {"--max-stress-error", &checks.max_stress_error, "In eV/Å³ (default: none)", {}, budgets},
      {"--report", &checks.report, "An HTML file to write the evidence to"}};
}

void use_structures(CompressOptions& files, const std::vector<std::string>& structures) {
  if (structures.empty()) return;
  if (!files.data.empty()) fail("give only one of --data and --structure");
  files.data = structures;
  files.structures = true;
}

Argument large_error_argument(bool& allowed) {
  return {"--allow-large-error", &allowed, "Write the result even if its error is large"};
}

void conclude(const search::Verdict& verdict, bool json) {
  print_text(json ? verdict.json : verdict.text);
  if (!verdict.failure.empty()) fail("{}", verdict.failure);
}

}  // namespace dpsinter::cli

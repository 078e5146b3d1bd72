// The work of the commands `export` and `transfer-to-ascend`.
#pragma once

#include "compress/export/export_model.h"

namespace dpsinter {

struct ExportOptions {
  std::string input;
  std::string output;
  std::string part;  // This names the part of a guarded model to take.
  std::vector<std::string> data;
  std::string training_script;     // Its training systems are used where there is no `data`.
  std::vector<std::string> names;  // For the types of a model that has none.
  bool transfers = false;   // Whether .dps can be written, and a transferred model is refused.
  ExportSettings settings;  // But for the format, which the output's name gives.
};

// Returns the report, and the name that it wrote.
std::pair<Exported, std::filesystem::path> export_file(const ExportOptions& options);

}  // namespace dpsinter

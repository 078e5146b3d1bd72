// The client's two input files: dp_ipi's JSON configuration, and the XYZ file that names the atoms.
// Errors give only the cause.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ipi/connection.h"
#include "model/model.h"

namespace dpsinter::ipi {

inline constexpr std::size_t max_config_bytes = 1 << 20;

struct Config {
  Address address;
  std::string graph_file;
  std::string coord_file;
  std::map<std::string, int, std::less<>> atom_type;  // If empty, the model's type map is used.
  bool verbose = false;
  // With a budget the model tunes itself, and may write these two files.
  std::optional<double> max_force_error;
  std::string save;
  std::string report;
};

Config parse_config(std::string_view json);

// The model's type for each atom of the first frame. Names need not be elements.
std::vector<int> parse_types(std::string_view xyz, const Config& config, const Model& model);

}  // namespace dpsinter::ipi

// The names that people give for model files.
#pragma once

#include <filesystem>
#include <string>

namespace dpsinter {

// As in dp, a model's name may leave out its suffix. A checkpoint also goes by its folder, or by
// any of its files.
std::filesystem::path find_model(const std::string& name);

// False too where there is no such file.
bool is_dps_checkpoint(const std::filesystem::path& path);

enum class ExportFormat { dps, onnx, mindir };

// By the suffix. Any other is that of a .dps file.
ExportFormat export_format(const std::filesystem::path& path);

}  // namespace dpsinter

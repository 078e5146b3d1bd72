// What may be written where. A suffix that names a format gets that format, and an output replaces
// only a file of its own kind. Call these before the work whose result they guard.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace dpsinter {

enum class Output { dps, dp, graph, onnx, mindir, array, training_input, report, log };

// Fails if the suffix of `path` names another format, or if the file there is of another kind.
void require_output(const std::filesystem::path& path, Output kind);

// The same for a table of numbers, whose kind is told by a `column` that its header names.
void require_table_output(const std::filesystem::path& path,
                          std::string_view column = "max_devi_v");

// Adds ".dps" to a name with no suffix, and checks the result with require_output().
std::filesystem::path dps_output(const std::string& name);

// For a program that runs as `dp`, whose callers choose DeePMD-kit's names for all its files. From
// here on, a suffix that names another format is accepted.
void accept_any_suffix();

// The text as one line of a table's header: control characters are written as escapes.
std::string header_text(std::string_view text);

}  // namespace dpsinter

// From a model to an ONNX or MindIR file, or to a .dps file in mixed precision.
#pragma once

#include "compress/export/mixing.h"
#include "formats/model_paths.h"

namespace dpsinter {

struct ExportSettings {
  ExportFormat format = ExportFormat::onnx;
  bool mixed = false;
  std::optional<std::size_t> max_atoms;  // MindIR has a default.
  int threads = 1;
  bool allow_large_error = false;
};

struct Exported {
  Model model;  // The one that the graph is of.
  std::string bytes;
  std::optional<std::size_t> max_atoms;
  std::optional<Mixing> mixing;
  TrialFrames trial;
  Errors graph;                  // With every result rounded to its type.
  std::optional<Errors> engine;  // For .dps: on our CPU engine.
  std::optional<Errors> tables;  // Of the input's own tables, which the result does not use.
};

// Errors are from `model` in float64. `systems` have its types, and may be empty. It fails if the
// result's errors are large, unless the settings allow that.
Exported export_model(Model model, const std::vector<System>& systems,
                      const ExportSettings& settings);

// All but the bytes, whatever the errors.
Exported try_export(Model model, const std::vector<System>& systems,
                    const ExportSettings& settings);

std::string to_text(const Exported& exported);
std::string to_json_text(const Exported& exported);

}  // namespace dpsinter

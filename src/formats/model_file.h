// Opening a model file of any supported format.
#pragma once

#include <filesystem>

#include "model/model.h"

namespace dpsinter {

// The format is recognised by content. Returns a valid model, or fails, naming the file.
Model load_model(const std::filesystem::path& path);

}  // namespace dpsinter

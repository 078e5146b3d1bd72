// The files of DeePMD-kit's PyTorch back end: frozen `.pth` models and `.pt` checkpoints.
#pragma once

#include <string_view>

#include "model/model.h"

namespace dpsinter {

inline bool looks_like_torch(std::string_view bytes) { return bytes.starts_with("PK\x03\x04"); }

Model read_torch(std::string_view bytes);

// How many steps a checkpoint has been trained for, if it says.
std::optional<std::size_t> read_torch_step(std::string_view bytes);

}  // namespace dpsinter

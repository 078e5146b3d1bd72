// The files of DeePMD-kit's PyTorch back end: frozen `.pth` models and `.pt` checkpoints.
#pragma once

#include <string_view>

#include "formats/branches.h"
#include "model/model.h"

namespace dpsinter {

inline bool looks_like_torch(std::string_view bytes) { return bytes.starts_with("PK\x03\x04"); }

// `head` matters only in a multi-task checkpoint, whose heads then go to `branches`.
Model read_torch(std::string_view bytes, std::string_view head = {},
                 std::vector<Branch>* branches = nullptr);

// How many steps a checkpoint has been trained for, if it says.
std::optional<std::size_t> read_torch_step(std::string_view bytes);

}  // namespace dpsinter

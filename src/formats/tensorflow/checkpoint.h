// TensorFlow's training checkpoints: a graph in PREFIX.meta, whose variables are in
// PREFIX.data-00000-of-00001, at the places that PREFIX.index gives.
#pragma once

#include <string_view>

#include "model/model.h"

namespace dpsinter {

inline constexpr std::string_view checkpoint_data_suffix = ".data-00000-of-00001";

bool looks_like_checkpoint_index(std::string_view bytes);

// Returns a valid model, or fails with the cause. The caller names the file.
Model read_checkpoint(std::string_view index, std::string_view meta, std::string_view data);

}  // namespace dpsinter

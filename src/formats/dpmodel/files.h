// DeePMD-kit's back-end-neutral model files.
#pragma once

#include <string>
#include <string_view>

#include "model/model.h"

namespace dpsinter {

// `.dp`: an HDF5 file. Unlike the other readers, it names the file in its errors.
Model read_dp(const std::string& path, std::size_t file_bytes);

// Fails, saying why, for a model that DeePMD-kit cannot represent.
std::string write_dp(const Model& model);
// The model that reading that file gives. It follows PyTorch's rules where a graph's differ, so its
// results may not be those of `model`.
Model as_in_dp(const Model& model);

// `.yaml`
bool looks_like_yaml_model(std::string_view bytes);
Model read_yaml_model(std::string_view bytes);

// A `.pt2` or `.pte` archive holds the same description as JSON, and the training script's `model`.
Model read_json_model(std::string_view description, std::string_view script);

}  // namespace dpsinter

// The .dps model file. docs/formats.md specifies it.
#pragma once

#include <string>
#include <string_view>

#include "model/model.h"

namespace dpsinter {

// The version that is written. Every earlier one is still read.
inline constexpr int dps_version = 1;

// Whether `bytes` starts as a safetensors file does.
bool looks_like_dps(std::string_view bytes);

// Returns a valid model, or fails with the cause. The caller names the file.
Model read_dps(std::string_view bytes);

// The same model always gives the same bytes. Fails on a model that could not be read back.
std::string write_dps(const Model& model);

namespace dps {

struct Safetensors;

// The value of the "checksum" entry, which covers the architecture and every tensor.
std::string checksum(const Safetensors& file);

}  // namespace dps
}  // namespace dpsinter

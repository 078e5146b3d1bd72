// The .dps model file. docs/developers/dps.md specifies it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "model/model.h"

namespace dpsinter {

// This is the newest version, which a guard, a long-range part and any output but an energy need.
// Other models are written as version 1, so that older releases can read them.
inline constexpr int dps_version = 2;

inline constexpr std::string_view checkpoint_format = "dpsinter-checkpoint";

// Whether `bytes` starts as a safetensors file does.
bool looks_like_dps(std::string_view bytes);

// The same for a checkpoint, of which the first 256 bytes are enough.
bool looks_like_dps_checkpoint(std::string_view bytes);

using NamedArrays = std::map<std::string, Array>;

// What a checkpoint holds beside its model.
struct TrainingRecord {
  std::string state;  // JSON. Empty for a plain model.
  NamedArrays arrays;
};

// Returns a valid model, also from a checkpoint, or fails with the cause. The caller names the
// file. A guarded model may come with the `samples` of the run that tuned it.
Model read_dps(std::string_view bytes, TrainingRecord* record = nullptr,
               NamedArrays* samples = nullptr);

// With a record it writes a checkpoint. The same model always gives the same bytes. Fails on a
// model that could not be read back.
std::string write_dps(const Model& model, const TrainingRecord* record = nullptr,
                      const NamedArrays& samples = {});

namespace dps {

struct Safetensors;

// The value of the "checksum" entry, which covers the architecture, the training state and every
// tensor.
std::string checksum(const Safetensors& file);

}  // namespace dps
}  // namespace dpsinter

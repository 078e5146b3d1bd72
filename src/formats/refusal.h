// Refusing, by name, the kinds of model that are not supported. Each throws Unsupported.
#pragma once

#include <string_view>

#include "formats/json.h"

namespace dpsinter::formats {

// These are of energy models, and point to distillation. `feature` is the subject of a sentence.
[[noreturn]] void refuse_descriptor(std::string_view name);
[[noreturn]] void refuse_feature(std::string_view feature);
[[noreturn]] void refuse_multi_task();

[[noreturn]] void refuse_model_type(std::string_view type);

// Adds the command that distils the file at `path`, if the refusal points to distillation.
Unsupported with_distil_command(const Unsupported& refusal, const std::string& path,
                                std::string_view head);

// The settings in a training script's "model", or in a description of one, without its weights.
std::string outline_of(const Json& model);

// Runs `read`, and gives an Unsupported that it throws the outline of `model`.
template <typename Read>
auto with_outline(const Json& model, Read read) {
  try {
    return read();
  } catch (const Unsupported& error) {
    throw Unsupported(error.what(), outline_of(model));
  }
}

}  // namespace dpsinter::formats

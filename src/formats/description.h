// What `show` says of a model, in the words of DeePMD-kit's input file.
#pragma once

#include <string>

#include "formats/model_file.h"

namespace dpsinter {

// A JSON object. docs/commands.md has its fields.
std::string description_of(const ModelFile& file);

}  // namespace dpsinter

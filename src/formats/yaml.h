// Reading YAML as the JSON that it stands for.
#pragma once

#include "formats/json.h"

namespace dpsinter::formats {

// The first document. Fails on bad syntax, and past the limits on nesting and aliases.
Json parse_yaml(std::string_view text);

}  // namespace dpsinter::formats

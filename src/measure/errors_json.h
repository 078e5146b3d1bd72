#pragma once

#include <nlohmann/json.hpp>

#include "measure/errors.h"

namespace dpsinter {

// Each quantity that was measured, as the commands print it with --json.
nlohmann::ordered_json to_json(const Errors& errors);

}  // namespace dpsinter

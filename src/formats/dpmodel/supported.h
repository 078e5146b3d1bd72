// Telling, from its settings alone, a kind of model that is not supported.
#pragma once

#include "formats/json.h"

namespace dpsinter::dpmodel {

// Throws Unsupported, with the name of the kind. `model` is a Document's "model" or a training
// script's, of which only the types are looked at.
void require_supported(const formats::Json& model);

}  // namespace dpsinter::dpmodel

// The way back: a model as DeePMD-kit serialises it.
#pragma once

#include <functional>

#include "formats/json.h"
#include "model/model.h"

namespace dpsinter::dpmodel {

// `store` keeps an array and returns a reference to it. Tables are left out. Fails, saying why, for
// a model that DeePMD-kit cannot represent.
formats::Json write_document(const Model& model,
                             const std::function<formats::Json(const Array&)>& store);

}  // namespace dpsinter::dpmodel

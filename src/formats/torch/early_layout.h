// The modules of DeePMD-kit's PyTorch back end as they were before its release 3.0.
#pragma once

#include "formats/json.h"

namespace dpsinter::torch {

// Moves and renames the modules of an early model to where later ones have them. A later model is
// left as it is. Fails on an early option that DeePMD-kit has since dropped.
void update_layout(formats::Json& model, const formats::Json& script);

}  // namespace dpsinter::torch

// Rewriting a model in the terms that DeePMD-kit's description has.
#pragma once

#include <string_view>

#include "model/model.h"

namespace dpsinter::dpmodel {

[[noreturn]] void cannot_represent(std::string_view why);

// A model with the same results, in which:
//
// - only se_atten has a type embedding, and the fitting nets have no `type_input`;
// - the types share a fitting net if and only if there is an se_atten;
// - N is the sum of `sel`, and a pair that one block hides is hidden in all;
// - the head's `scale` is 1, and its `bias` has every constant of the energy.
//
// Fails, saying why, if there is none.
Model representable(Model model);

}  // namespace dpsinter::dpmodel

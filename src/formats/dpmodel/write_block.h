// One descriptor as DeePMD-kit serialises it.
#pragma once

#include "formats/dpmodel/sink.h"

namespace dpsinter::dpmodel {

// For a block of a representable() model.
Json write_block(const Sink& sink, const Block& block);

// The block's part of `pair_exclude_types`.
Json hidden_pairs(const Block& block);

}  // namespace dpsinter::dpmodel

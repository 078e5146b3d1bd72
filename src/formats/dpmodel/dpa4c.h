// DPA-4C in a Document.
#pragma once

#include "formats/dpmodel/sink.h"
#include "formats/dpmodel/source.h"

namespace dpsinter::dpmodel {

// `hidden` is as for read_block().
Block read_dpa4c(Source& source, const Json& part, std::size_t ntypes,
                 const std::vector<bool>& hidden);
// Returns a caveat for a model that takes a charge and a multiplicity, and otherwise nothing.
std::optional<std::string> charge_caveat(const Json& part);

Json write_dpa4c(const Sink& sink, const Block& block);

}  // namespace dpsinter::dpmodel

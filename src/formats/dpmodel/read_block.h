// One descriptor of a Document.
#pragma once

#include "formats/dpmodel/source.h"

namespace dpsinter::dpmodel {

// The family that one of DeePMD-kit's names for a descriptor stands for. Refuses any other name.
Family family_named(const std::string& type);

// `hidden` is the model's `pair_exclude_types`, as a pair_mask().
Block read_block(Source& source, const Json& part, std::size_t ntypes,
                 const std::vector<bool>& hidden);

// What se_atten adds to a block that has its slots, statistics and embedding.
void read_atten(Source& source, const Json& part, Block& block);

}  // namespace dpsinter::dpmodel

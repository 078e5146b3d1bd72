// Training a DPLR model: its net learns what the long-range part leaves of the labels.
#pragma once

#include "train/settings.h"

namespace dpsinter::train {

// Returns the long-range part for a model with these types. `input` names the input file.
LongRange load_long_range(const ModifierSettings& settings, const std::string& input,
                          const std::vector<std::string>& type_map, std::size_t ntypes);

}  // namespace dpsinter::train

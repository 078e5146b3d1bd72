// The text file of `use_srtab`: a distance, and then the energy of each pair of types.
#pragma once

#include "model/model.h"

namespace dpsinter::train {

inline constexpr std::size_t max_pair_file_bytes = std::size_t{256} << 20;

// Sets the table's start, step and coefficients. One that ends above zero inside `rcut` is led
// smoothly to zero there.
void parse_pair_table(std::string_view text, std::size_t ntypes, double rcut, ShortRange& table);

}  // namespace dpsinter::train

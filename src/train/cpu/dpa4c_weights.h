// The way back from the tables of DPA-4C to its weights.
#pragma once

#include "engine/cpu/blocks/dpa4c_sums.h"
#include "train/layout.h"

namespace dpsinter::train {

// `gradient` is in the order of `layout`.
template <typename T>
void add_dpa4c_gradient(const cpu::Dpa4cTables<T>& tables, const cpu::Dpa4cGradient& by_tables,
                        const Layout& layout, double* gradient);

}  // namespace dpsinter::train

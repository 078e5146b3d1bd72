#pragma once

#include "compress/algorithm.h"
#include "tables/pair_table.h"

namespace dpsinter {

// Gives each pair of types a table of its radial functions. The embeddings stay in the model.
std::unique_ptr<Algorithm> make_tabulate(const TableOptions& options);

}  // namespace dpsinter

#pragma once

#include "compress/algorithms/cast.h"
#include "compress/algorithms/tabulate.h"
#include "formats/dps/dps.h"

namespace dpsinter::test {

// What `dpsinter compress` would write, read back.
inline Model compressed(const Model& model, const TableOptions& options) {
  Recipe recipe;
  recipe.push_back(make_tabulate(options));
  recipe.push_back(make_cast(options.precision));
  return read_dps(write_dps(apply_recipe(recipe, model, {.threads = 2})));
}

}  // namespace dpsinter::test

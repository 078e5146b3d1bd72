// A model as DeePMD-kit serialises it for any back end: a tree of settings that refers to arrays.
// `.dp` and `.yaml` files hold such a tree, and PyTorch's files are turned into one.
#pragma once

#include <functional>

#include "formats/json.h"
#include "model/model.h"

namespace dpsinter::dpmodel {

using formats::Json;

struct Document {
  Json tree;
  std::function<Array(const Json&)> array;  // From a reference in the tree.
  std::size_t file_bytes = 0;
};

// Whether a fitting net has a hidden layer of a width at which PyTorch skips and TensorFlow does
// not. DeePMD-kit applies each back end's own rule when it converts such a model, and so changes
// it.
bool back_ends_disagree(const Model& model);

// Returns a valid model.
Model read_document(const Document& document);

}  // namespace dpsinter::dpmodel

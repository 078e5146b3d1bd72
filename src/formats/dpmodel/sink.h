// Putting arrays and networks into a description for DeePMD-kit.
#pragma once

#include <functional>

#include "formats/json.h"
#include "model/model.h"

namespace dpsinter::dpmodel {

using formats::Json;

// What DeePMD-kit's input file says of a network. Its last `plain` layers are not counted.
Json shape_of(const Network& network, std::size_t plain);

struct Sink {
  const Model& model;
  const std::function<Json(const Array&)>& store;
  DType dtype;

  Json rounded(Array array) const;  // Null for an empty one.
  Json layer(const Layer& source) const;
  Json network(const Network& source, bool fitting) const;
  Json collection(const Json& networks, std::size_t axes, bool fitting) const;
};

}  // namespace dpsinter::dpmodel

#include "formats/dpmodel/source.h"

#include <algorithm>
#include <cctype>

#include "model/validate.h"

namespace dpsinter::dpmodel {
namespace {

Activation read_activation(const Json& value) {
  const std::string name = value.is_null() ? "none" : value.get<std::string>();
  const std::optional<Activation> activation = deepmd_activation(name);
  if (!activation) fail("the activation {} is not supported", quote(name));
  return *activation;
}

}  // namespace

const Json& member(const Json& object, const char* key) {
  static const Json none;
  return object.contains(key) ? object[key] : none;
}

bool is_set(const Json& value) { return !value.is_null() && value != false && value != 0; }

void require_version(const Json& object, std::string_view what, std::size_t newest) {
  const std::size_t version = formats::to_count(object.value("@version", Json(1U)));
  if (version <= newest) return;
  fail("its {} has DeePMD-kit's format version {}, and this dpsinter reads up to {}", what, version,
       newest);
}

std::vector<bool> pair_mask(const Json& list, std::size_t ntypes) {
  std::vector<bool> mask(ntypes * ntypes);
  if (list.is_null()) return mask;
  for (const Json& pair : formats::to_list(list)) {
    const std::size_t a = formats::to_count(pair.at(0));
    const std::size_t b = formats::to_count(pair.at(1));
    if (a < ntypes && b < ntypes) mask[a * ntypes + b] = mask[b * ntypes + a] = true;
  }
  return mask;
}

Array Source::array(const Json& reference) {
  Array found = document_.array(reference);
  if (found.size() > values_left_) fail("it refers to far more values than the file holds");
  values_left_ -= found.size();
  return found;
}

Array Source::flat(const Json& reference) {
  return reference.is_null() ? Array{} : Array::of(array(reference).values);
}

Layer Source::layer(const Json& item) {
  require_version(item, "layer", 2);
  const Json& variables = item.at("@variables");
  Layer read{.weight = array(variables.at("w")),
             .activation = read_activation(member(item, "activation_function"))};
  if (read.weight.shape.size() != 2 || read.weight.empty())
    fail("a layer's weight is not a matrix");
  read.bias = member(variables, "b").is_null()
                  ? Array::of(std::vector<double>(read.outputs()), read.weight.dtype)
                  : array(variables["b"]);
  if (!member(variables, "idt").is_null()) read.timestep = array(variables["idt"]);
  // Converted graphs can have these as one row.
  for (Array* vector : {&read.bias, &read.timestep}) {
    if (vector->shape.size() == 2 && vector->shape[0] == 1) vector->shape = {vector->size()};
  }
  read.residual = item.at("resnet").get<bool>() &&
                  (read.outputs() == read.inputs() || read.outputs() == 2 * read.inputs());
  return read;
}

Network Source::network(const Json& source) {
  const Json::array_t& items = formats::to_list(source.at("layers"));
  if (items.empty() || items.size() > model_limits::layers)
    fail("a network has {} layers", items.size());
  Network read;
  for (const Json& item : items) read.layers.push_back(layer(item));
  return read;
}

}  // namespace dpsinter::dpmodel

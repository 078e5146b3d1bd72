// The tree as YAML or JSON, with each array in place as its `dtype` and a nested list, `value`.
#include "formats/dpmodel/document.h"
#include "formats/dpmodel/files.h"
#include "formats/yaml.h"

namespace dpsinter {
namespace {

using formats::Json;

void add_values(const Json& value, std::size_t axis, Array& array) {
  if (axis == array.shape.size()) return array.values.push_back(value.get<double>());
  if (formats::to_list(value).size() != array.shape[axis]) fail("an array's rows differ in length");
  for (const Json& item : value) add_values(item, axis + 1, array);
}

Array read_array(const Json& reference) {
  Array array;
  const Json& value = reference.at("value");
  for (const Json* row = &value; row != nullptr && row->is_array();) {
    array.shape.push_back(row->size());
    row = row->empty() ? nullptr : &row->front();
  }
  add_values(value, 0, array);
  for (const DType dtype : {DType::float16, DType::float32}) {
    if (reference.at("dtype") == name_of(dtype)) array.cast(dtype);
  }
  return array;
}

}  // namespace

bool looks_like_yaml_model(std::string_view bytes) {
  const std::string_view text = without_byte_order_mark(bytes);
  return (text.starts_with("model:") || text.find("\nmodel:") != std::string_view::npos) &&
         text.find("@class") != std::string_view::npos;
}

Model read_yaml_model(std::string_view bytes) {
  return dpmodel::read_document({formats::parse_yaml(bytes), read_array, bytes.size()});
}

Model read_json_model(std::string_view description, std::string_view script) {
  Json tree = formats::with_json_errors("its description", [&] {
    Json parsed = formats::parse_json(description);
    if (!script.empty()) parsed["model_def_script"] = formats::parse_json(script);
    return parsed;
  });
  return dpmodel::read_document({std::move(tree), read_array, description.size()});
}

}  // namespace dpsinter

#include "formats/dps/dps.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <deque>

#include "core/text.h"
#include "formats/dps/architecture.h"
#include "formats/dps/safetensors.h"
#include "formats/json.h"
#include "model/validate.h"

namespace dpsinter {
namespace {

std::string_view entry(const dps::Safetensors& file, const std::string& key) {
  const auto found = file.metadata.find(key);
  return found == file.metadata.end() ? std::string_view() : found->second;
}

Model read_model(dps::Safetensors file) {
  if (entry(file, "format") != "dpsinter") fail("this safetensors file is not a dpsinter model");
  const auto version = to_integer(entry(file, "version"));
  if (!version || *version < 1) fail("the file is corrupt: it has no format version");
  if (*version > dps_version) {
    fail("format version {} needs a newer dpsinter; this one reads up to version {}", *version,
         dps_version);
  }
  if (entry(file, "checksum") != dps::checksum(file)) {
    fail("the file is corrupt: its checksum does not match its contents");
  }
  std::size_t values = 0;
  for (const auto& [name, tensor] : file.tensors)
    values += tensor.bytes.size() / size_of(tensor.dtype);
  if (values > model_limits::values) {
    fail("its {} values are past the limit of {}", values, model_limits::values);
  }

  Model model = dps::read_architecture(entry(file, "model"));
  const auto take = [&](const std::string& name, Role, Array& array) {
    const auto node = file.tensors.extract(name);
    if (!node) return;
    const dps::Tensor& tensor = node.mapped();
    array = {tensor.shape, decode(tensor.dtype, tensor.bytes), tensor.dtype};
    if (array.empty()) fail("tensor {} is empty", quote(name));
  };
  for_each_array(model, take, /*with_empty=*/true);
  if (!file.tensors.empty()) {
    fail("tensor {} has no place in the model", quote(file.tensors.begin()->first));
  }
  validate(model);
  return model;
}

}  // namespace

std::string dps::checksum(const Safetensors& file) {
  uLong crc = 0;
  const auto add = [&](std::string_view bytes) {
    if (!bytes.empty())
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  add(entry(file, "model"));
  for (const auto& [name, tensor] : file.tensors) {
    add(fmt::format("\n{} {} {}\n", name, code_of(tensor.dtype), fmt::join(tensor.shape, ",")));
    add(tensor.bytes);
  }
  return fmt::format("crc32:{:08x}", crc);
}

bool looks_like_dps(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(5, 4) == std::string_view("\0\0\0{", 4);
}

Model read_dps(std::string_view bytes) {
  return formats::with_json_errors("its header",
                                   [&] { return read_model(dps::parse_safetensors(bytes)); });
}

std::string write_dps(const Model& model) {
  validate(model);
  dps::Safetensors file;
  std::deque<std::string> encoded;
  for_each_array(model, [&](const std::string& name, Role, const Array& array) {
    file.tensors[name] = {array.dtype, array.shape,
                          encoded.emplace_back(encode(array.dtype, array.values))};
  });
  file.metadata = {{"format", "dpsinter"},
                   {"version", std::to_string(dps_version)},
                   {"model", dps::write_architecture(model)}};
  file.metadata["checksum"] = dps::checksum(file);
  return dps::serialize(file);
}

}  // namespace dpsinter

#include "formats/dps/safetensors.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "core/text.h"
#include "formats/json.h"
#include "model/validate.h"

namespace dpsinter::dps {

using namespace formats;

namespace {

// Widest first, the order in which tensors are stored, so that each is aligned.
constexpr std::array dtypes = {DType::float64, DType::float32, DType::float16, DType::bfloat16,
                               DType::int8};
constexpr std::size_t max_axes = 8;

Tensor parse_tensor(const Json& entry, std::string_view data) {
  const auto code = entry.at("dtype").get<std::string>();
  const auto* dtype = std::ranges::find(dtypes, code, code_of);
  if (dtype == dtypes.end()) fail("the type {} is not supported", quote(code));
  Tensor tensor{*dtype};
  if (to_list(entry.at("shape")).size() > max_axes) fail("it has over {} axes", max_axes);
  for (const Json& extent : entry.at("shape")) tensor.shape.push_back(to_count(extent));
  const std::size_t size = element_count(tensor.shape, model_limits::values) * size_of(*dtype);
  const std::size_t begin = to_count(entry.at("data_offsets").at(0));
  const std::size_t end = to_count(entry.at("data_offsets").at(1));
  if (begin > end || end - begin != size) fail("its size does not match its shape");
  if (end > data.size()) fail("the file is truncated");
  tensor.bytes = data.substr(begin, size);
  return tensor;
}

// No two tensors may share bytes, or a small file could stand for a vast model.
void require_tiling(const Safetensors& file, std::string_view data) {
  std::vector<std::pair<const char*, std::size_t>> spans;
  spans.reserve(file.tensors.size());
  for (const auto& [name, tensor] : file.tensors)
    spans.emplace_back(tensor.bytes.data(), tensor.bytes.size());
  std::ranges::sort(spans);
  const char* next = data.data();
  for (const auto& [start, size] : spans) {
    if (start != next) fail("its tensors overlap or leave a gap");
    next += size;
  }
  if (next != data.data() + data.size()) fail("there are extra bytes after the last tensor");
}

}  // namespace

std::string_view code_of(DType dtype) {
  if (dtype == DType::int8) return "I8";
  if (dtype == DType::bfloat16) return "BF16";
  if (dtype == DType::float16) return "F16";
  return dtype == DType::float32 ? "F32" : "F64";
}

Safetensors parse_safetensors(std::string_view bytes) {
  std::uint64_t length = 0;
  if (bytes.size() < sizeof(length)) fail("the file is truncated");
  std::memcpy(&length, bytes.data(), sizeof(length));
  bytes.remove_prefix(sizeof(length));
  if (length > max_header_bytes) {
    fail("its header of {} bytes is past the limit of {}", length, max_header_bytes);
  }
  if (length > bytes.size()) fail("the file is truncated");

  const std::string_view data = bytes.substr(length);
  const Json header = parse_json(bytes.substr(0, length));
  Safetensors file;
  for (const auto& item : header.get_ref<const Json::object_t&>()) {
    if (item.first == "__metadata__") {
      item.second.get_to(file.metadata);
    } else {
      file.tensors[item.first] = with_context("tensor " + quote(item.first),
                                              [&] { return parse_tensor(item.second, data); });
    }
  }
  require_tiling(file, data);
  return file;
}

std::string serialize(const Safetensors& file) {
  Json header = {{"__metadata__", file.metadata}};
  std::vector<std::string_view> parts;
  std::size_t size = 0;
  for (const DType dtype : dtypes) {
    for (const auto& [name, tensor] : file.tensors) {
      if (tensor.dtype != dtype) continue;
      header[name] = {{"dtype", code_of(dtype)},
                      {"shape", tensor.shape},
                      {"data_offsets", {size, size + tensor.bytes.size()}}};
      parts.push_back(tensor.bytes);
      size += tensor.bytes.size();
    }
  }
  std::string text = to_text(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();
  if (length > max_header_bytes || sizeof(length) + length + size > model_limits::file_bytes) {
    fail("the model is past the limits of the .dps format");
  }
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof(length));
  bytes.reserve(sizeof(length) + length + size);
  bytes += text;
  for (const std::string_view part : parts) bytes += part;
  return bytes;
}

}  // namespace dpsinter::dps

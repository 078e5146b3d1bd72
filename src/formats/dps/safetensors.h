// The safetensors container: an 8-byte length, a JSON header of that length, then raw tensors.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/array.h"

namespace dpsinter::dps {

inline constexpr std::size_t max_header_bytes = std::size_t{64} << 20;

struct Tensor {
  DType dtype = DType::float64;
  std::vector<std::size_t> shape;
  std::string_view bytes;  // Not owned.
};

struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

// "F16", "F32" or "F64".
std::string_view code_of(DType dtype);

// The tensors point into `bytes`, and fill it exactly.
Safetensors parse_safetensors(std::string_view bytes);
std::string serialize(const Safetensors& file);

}  // namespace dpsinter::dps

// What ONNX and MindIR have in common.
#pragma once

#include <limits>

#include "core/error.h"
#include "program/program.h"

namespace dpsinter::program {

inline constexpr const char* description_key = "dpsinter";

inline int type_number(Element element) {
  constexpr std::array numbers = {6, 10, 1, 11};
  return numbers.at(static_cast<std::size_t>(element));
}

template <typename Tensor>
void describe_tensor(Element element, const Shape& shape, Tensor& tensor) {
  tensor.set_data_type(type_number(element));
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
}

template <typename File>
std::string serialized(const File& file) {
  if (file.ByteSizeLong() > std::numeric_limits<int>::max())
    fail("the graph is past its format's limit of 2 GB");
  return file.SerializeAsString();
}

}  // namespace dpsinter::program

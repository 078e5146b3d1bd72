#include "formats/torch/tensor.h"

#include <cstring>

#include "model/validate.h"

namespace dpsinter::torch {
namespace {

using formats::to_count;

template <typename Integer>
Array integers(std::string_view bytes) {
  std::vector<Integer> values(bytes.size() / sizeof(Integer));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(Integer));
  return Array::of({values.begin(), values.end()});
}

Array floats(DType dtype, std::string_view bytes) {
  return Array::of(decode(dtype, bytes.substr(0, bytes.size() - bytes.size() % size_of(dtype))),
                   dtype);
}

Array read_storage(Archive& archive, const formats::Json& storage) {
  const auto kind = storage.at(1).get<std::string>();
  const std::string bytes =
      archive.read("data/" + storage.at(2).get<std::string>(), model_limits::file_bytes);
  if (kind == "torch.DoubleStorage") return floats(DType::float64, bytes);
  if (kind == "torch.FloatStorage") return floats(DType::float32, bytes);
  if (kind == "torch.HalfStorage") return floats(DType::float16, bytes);
  if (kind == "torch.IntStorage") return integers<std::int32_t>(bytes);
  if (kind == "torch.LongStorage") return integers<std::int64_t>(bytes);
  if (kind != "torch.BFloat16Storage") fail("tensors of {} are not supported", quote(kind));
  std::string wide(2 * bytes.size(), '\0');  // A bfloat16 is the upper half of a float32.
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) bytes.copy(&wide[2 * i + 2], 2, i);
  return floats(DType::float32, wide);
}

}  // namespace

Array read_tensor(Archive& archive, const formats::Json& tensor) {
  const formats::Json& parts = tensor.at("@tensor");
  const Array storage = read_storage(archive, parts.at(0));
  Array array{.dtype = storage.dtype};
  for (const formats::Json& extent : formats::to_list(parts.at(2)))
    array.shape.push_back(to_count(extent));
  if (array.shape.size() > 8) fail("a tensor has over 8 axes");
  // Only a tensor that repeats its values can be larger than its storage.
  array.values.resize(element_count(array.shape, storage.size() + (1U << 16)));

  const auto bounded = [&](const formats::Json& value) {
    return std::min(to_count(value), storage.size());
  };
  const std::size_t offset = bounded(parts.at(1));
  std::vector<std::size_t> strides(array.shape.size());
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    strides[axis] = bounded(parts.at(3).at(axis));
  for (std::size_t index = 0; index < array.size(); ++index) {
    std::size_t at = offset;
    for (std::size_t axis = strides.size(), rest = index; axis-- > 0; rest /= array.shape[axis]) {
      at += rest % array.shape[axis] * strides[axis];
    }
    if (at >= storage.size())
      fail("a tensor of the shape {} lies outside its storage", describe_shape(array.shape));
    array.values[index] = storage[at];
  }
  return array;
}

}  // namespace dpsinter::torch

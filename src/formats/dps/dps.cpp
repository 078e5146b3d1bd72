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

constexpr std::string_view record_prefix = "training.";
// The entries and tensors of a Wannier model have this in front of their names.
constexpr const char* centres_prefix = "centres.";
constexpr std::string_view sample_prefix = "samples.";

Array array_of(const dps::Tensor& tensor) {
  return {tensor.shape, decode(tensor.dtype, tensor.bytes), tensor.dtype};
}

// Of an int8 array, which holds its codes until then.
void take_grid(dps::Safetensors& file, const std::string& name, Array& array) {
  const auto part = [&](const char* suffix, DType dtype) {
    const auto node = file.tensors.extract(name + suffix);
    if (!node || node.mapped().dtype != dtype || array.shape.size() != 2 ||
        node.mapped().shape != std::vector{array.shape[1]})
      fail("tensor {} needs a {} with one {} for each column", quote(name), suffix, name_of(dtype));
    return array_of(node.mapped()).values;
  };
  array.grid.scale = part(".scale", DType::float32);
  array.grid.zero_point = part(".zero_point", DType::int8);
  for (std::size_t i = 0; i < array.size(); ++i) array.values[i] = array.grid.value(i, array[i]);
}

std::string_view entry(const dps::Safetensors& file, const std::string& key) {
  const auto found = file.metadata.find(key);
  return found == file.metadata.end() ? std::string_view() : found->second;
}

// Removes the tensors with this prefix, and keeps them unless `arrays` is null.
void take_all(dps::Safetensors& file, std::string_view prefix, NamedArrays* arrays) {
  std::erase_if(file.tensors, [&](const auto& item) {
    if (!item.first.starts_with(prefix)) return false;
    if (arrays != nullptr) (*arrays)[item.first.substr(prefix.size())] = array_of(item.second);
    return true;
  });
}

void take_record(dps::Safetensors& file, TrainingRecord* record) {
  if (entry(file, "training").empty()) fail("the file is corrupt: it has no training state");
  if (record != nullptr) record->state = entry(file, "training");
  take_all(file, record_prefix, record != nullptr ? &record->arrays : nullptr);
}

// Leaves the array empty if the file has no such tensor.
void take_array(dps::Safetensors& file, const std::string& name, Array& array) {
  const auto node = file.tensors.extract(name);
  if (!node) return;
  array = array_of(node.mapped());
  if (array.empty()) fail("tensor {} is empty", quote(name));
  if (array.dtype == DType::int8) take_grid(file, name, array);
}

// `key` is the entry with its architecture. The model is not yet validated.
Model take_model(dps::Safetensors& file, const std::string& key, std::string_view prefix) {
  Model model = dps::read_architecture(entry(file, key));
  const auto take = [&](const std::string& name, Role, Array& array) {
    take_array(file, std::string(prefix) + name, array);
  };
  for_each_array(model, take, /*with_empty=*/true);
  set_stored_scale(model.head(), model.head().scale);
  return model;
}

Model take_guarded(dps::Safetensors& file, const std::string& prefix) {
  Model model = take_model(file, prefix + "model", prefix);
  if (entry(file, prefix + "original").empty()) return model;
  Guard guard{.regions = std::vector<Guard::Region>(model.ntypes),
              .original = std::make_shared<const Model>(
                  take_model(file, prefix + "original", prefix + "original."))};
  for_each_array(guard, [&](const std::string& name, Array& array) {
    take_array(file, prefix + name, array);
  });
  model.guard = std::move(guard);
  return model;
}

int version_for(const Model& model) {
  return model.guard || model.long_range || !model.head().is_energy() ? 2 : 1;
}

// This collects the tensors of a file, and owns their bytes.
struct TensorWriter {
  void add(const std::string& name, const Array& array) {
    store(name, array.dtype, array.shape, array.codes());
    if (array.dtype != DType::int8) return;
    store(name + ".scale", DType::float32, {array.shape[1]}, array.grid.scale);
    store(name + ".zero_point", DType::int8, {array.shape[1]}, array.grid.zero_point);
  }

  void add_model(const Model& model, const std::string& key, std::string_view prefix) {
    const Array scale = stored_scale(model.head());
    for_each_array(model, [&](const std::string& name, Role, const Array& array) {
      add(std::string(prefix) + name, &array == &model.head().scale ? scale : array);
    });
    file.metadata[key] = dps::write_architecture(model);
  }

  void add_guarded(const Model& model, const std::string& prefix) {
    add_model(model, prefix + "model", prefix);
    std::optional<Guard> guard = model.guard;
    if (!guard) return;
    add_model(*guard->original, prefix + "original", prefix + "original.");
    for_each_array(*guard, [&](const std::string& name, const Array& array) {
      if (!array.empty()) add(prefix + name, array);
    });
  }

  void store(const std::string& name, DType dtype, const std::vector<std::size_t>& shape,
             const std::vector<double>& codes) {
    values += codes.size();
    file.tensors[name] = {dtype, shape, encoded.emplace_back(encode(dtype, codes))};
  }

  dps::Safetensors file;
  std::deque<std::string> encoded;
  std::size_t values = 0;
};

Model read_model(dps::Safetensors file, TrainingRecord* record, NamedArrays* samples) {
  const bool checkpoint = entry(file, "format") == checkpoint_format;
  if (!checkpoint && entry(file, "format") != "dpsinter")
    fail("this safetensors file is not a dpsinter model");
  const auto version = to_integer(entry(file, "version"));
  if (!version || *version < 1) fail("the file is corrupt: it has no format version");
  if (*version > dps_version) {
    fail("format version {} needs a newer dpsinter; this one reads up to version {}", *version,
         dps_version);
  }
  if (entry(file, "checksum") != dps::checksum(file)) {
    fail("the file is corrupt: its checksum does not match its contents");
  }
  if (checkpoint) take_record(file, record);
  std::size_t values = 0;
  for (const auto& [name, tensor] : file.tensors)
    values += tensor.bytes.size() / size_of(tensor.dtype);
  if (values > model_limits::values) {
    fail("its {} values are past the limit of {}", values, model_limits::values);
  }

  Model model = take_guarded(file, "");
  if (*version != version_for(model) || (model.guard && checkpoint))
    fail("the file is corrupt: its contents are not those of version {}", *version);
  if (model.guard) take_all(file, sample_prefix, samples);
  if (model.long_range)
    model.long_range->centres = std::make_shared<const Model>(take_guarded(file, centres_prefix));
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
  for (const char* key : {"model", "original", "centres.model", "centres.original", "heads"})
    add(entry(file, key));
  if (entry(file, "format") == checkpoint_format) add(entry(file, "training"));
  for (const auto& [name, tensor] : file.tensors) {
    add(fmt::format("\n{} {} {}\n", name, code_of(tensor.dtype), fmt::join(tensor.shape, ",")));
    add(tensor.bytes);
  }
  return fmt::format("crc32:{:08x}", crc);
}

bool looks_like_dps(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(5, 4) == std::string_view("\0\0\0{", 4);
}

bool looks_like_dps_checkpoint(std::string_view bytes) {
  return looks_like_dps(bytes) &&
         bytes.substr(0, 256).find(checkpoint_format) != std::string_view::npos;
}

Model read_dps(std::string_view bytes, TrainingRecord* record, NamedArrays* samples) {
  return formats::with_json_errors(
      "its header", [&] { return read_model(dps::parse_safetensors(bytes), record, samples); });
}

std::string write_dps(const Model& model, const TrainingRecord* record,
                      const NamedArrays& samples) {
  validate(model);
  TensorWriter writer;
  dps::Safetensors& file = writer.file;
  file.metadata = {{"format", "dpsinter"}, {"version", std::to_string(version_for(model))}};
  writer.add_guarded(model, "");
  if (model.long_range) writer.add_guarded(*model.long_range->centres, centres_prefix);
  if (model.guard) {
    if (record != nullptr) fail("a checkpoint cannot hold a guard");
    for (const auto& [name, array] : samples) writer.add(std::string(sample_prefix) + name, array);
  }
  if (writer.values > model_limits::values)
    fail("its {} values are past the limit of {}", writer.values, model_limits::values);
  if (record != nullptr) {
    file.metadata["format"] = checkpoint_format;
    file.metadata["training"] = record->state;
    for (const auto& [name, array] : record->arrays)
      writer.add(std::string(record_prefix) + name, array);
  }
  file.metadata["checksum"] = dps::checksum(file);
  return dps::serialize(file);
}

}  // namespace dpsinter

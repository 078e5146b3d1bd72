#include "tune/saved_model.h"

#include "compress/private_paths.h"
#include "core/error.h"
#include "core/file.h"
#include "formats/json.h"
#include "formats/outputs.h"
#include "model/validate.h"

namespace dpsinter::tune {
namespace {

constexpr const char* saving_step = "save";

}  // namespace

std::optional<std::string> source_of(const Model& model) {
  if (model.history.empty() || model.history.back().algorithm != saving_step) return std::nullopt;
  return formats::with_json_errors("its history", [&] {
    return formats::parse_json(model.history.back().config).at("source").get<std::string>();
  });
}

SavedModel::SavedModel(const std::string& name, const Model& given, std::string source)
    : path_(dps_output(name)), source_(std::move(source)) {
  const AtomicFile writable(path_);
  if (!std::filesystem::is_regular_file(path_) || std::filesystem::is_empty(path_)) return;
  const std::string bytes = read_file(path_, model_limits::file_bytes);
  with_context(path_, [&] {
    const Model there = read_dps(bytes);
    const std::optional<std::string> saved_from = source_of(there);
    if (!saved_from && !(there.guard && there == given))
      fail("save would replace a model that no run has saved; give another name");
    is_of_this_original_ = saved_from.value_or(source_) == source_;
  });
}

void SavedModel::write(Model model, const SampleStore& store) {
  std::erase_if(model.history, [](const Step& step) { return step.algorithm == saving_step; });
  model.history.push_back({saving_step, formats::to_text({{"source", source_}})});
  write_file(path_, write_dps(without_paths(std::move(model)), nullptr, store.to_arrays()));
  is_of_this_original_ = true;
}

}  // namespace dpsinter::tune

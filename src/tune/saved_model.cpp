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

// Returns nothing unless the model is as a run saved it.
std::optional<std::string> source_of(const Model& model) {
  if (model.history.empty() || model.history.back().algorithm != saving_step) return std::nullopt;
  return formats::with_json_errors("its history", [&] {
    return formats::parse_json(model.history.back().config).at("source").get<std::string>();
  });
}

}  // namespace

SavedModel::SavedModel(const std::string& name, const Model& given, const std::string& given_hash)
    : path_(dps_output(name)), source_(source_of(given).value_or(given_hash)) {
  const AtomicFile writable(path_);
  if (!std::filesystem::is_regular_file(path_) || std::filesystem::is_empty(path_)) return;
  const std::string bytes = read_file(path_, model_limits::file_bytes);
  with_context(path_, [&] {
    const Model there = read_dps(bytes);
    const std::optional<std::string> source = source_of(there);
    if (!source && !there.guard)
      fail("save would replace a model that no run or search has made; give another name");
    is_of_this_original_ = source == source_ || (!source && there == given);
  });
}

void SavedModel::write(Model model, const SampleStore& store) {
  std::erase_if(model.history, [](const Step& step) { return step.algorithm == saving_step; });
  model.history.push_back({saving_step, formats::to_text({{"source", source_}})});
  write_file(path_, write_dps(without_paths(std::move(model)), nullptr, store.to_arrays()));
  is_of_this_original_ = true;
}

}  // namespace dpsinter::tune

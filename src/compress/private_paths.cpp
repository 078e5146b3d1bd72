#include "compress/private_paths.h"

#include <filesystem>

#include "formats/json.h"

namespace dpsinter {
namespace {

// Returns whether it changed the object.
bool drop_folder(formats::Json& object, const char* key) {
  if (!object.contains(key) || !object[key].is_string()) return false;
  const std::filesystem::path path = object[key].get<std::string>();
  if (!path.has_parent_path()) return false;
  object[key] = path.filename().string();
  return true;
}

std::string script_without_paths(const std::string& text) {
  try {
    const formats::Json given = formats::parse_json(text);
    formats::Json script = {{"model", given.at("model")}};
    for (const char* section : {"learning_rate", "loss", "optimizer"}) {
      if (given.contains(section)) script[section] = given[section];
    }
    script["model"].erase("compress");
    drop_folder(script["model"], "use_srtab");
    if (script["model"].contains("modifier"))
      drop_folder(script["model"]["modifier"], "model_name");
    return script == given ? text : formats::to_text(script);
  } catch (const std::exception&) {
    // The script is only a hint. One that cannot be read gives none, but can still hold paths.
    return "";
  }
}

Model own_part_without_paths(Model model) {
  model.training_script = script_without_paths(model.training_script);
  for (Step& step : model.history) {
    if (step.algorithm != "search" && step.algorithm != "distil") continue;
    formats::Json config = formats::parse_json(step.config);
    if (!config.is_object()) continue;
    bool changed = config.erase("data") > 0;
    changed |= drop_folder(config, "teacher");
    if (config.contains("student")) changed |= drop_folder(config["student"], "use_srtab");
    if (changed) step.config = formats::to_text(config);
  }
  return model;
}

}  // namespace

Model without_paths(Model model) {
  if (auto& part = model.long_range)
    part->centres = std::make_shared<const Model>(without_paths(*part->centres));
  return with_original_changed(std::move(model), own_part_without_paths);
}

}  // namespace dpsinter

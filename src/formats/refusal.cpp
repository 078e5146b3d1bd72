#include "formats/refusal.h"

#include "core/error.h"
#include "core/text.h"

namespace dpsinter::formats {
namespace {

constexpr std::string_view advice = "To get a fast model from it, distil it";

// Null for what is no setting.
Json settings_in(const Json& value) {
  if (!value.is_structured()) return value;
  if (value.size() > 256 || value.contains("layers") || value.contains("networks") ||
      value.contains("@tensor"))
    return {};
  Json kept = value.is_array() ? Json::array() : Json::object();
  for (const auto& item : value.items()) {
    if (item.key().starts_with('@') || item.key().starts_with('_')) continue;
    Json inner = settings_in(item.value());
    if (value.is_array()) {
      kept.push_back(std::move(inner));
    } else if (!inner.empty()) {
      kept[item.key()] = std::move(inner);
    }
  }
  return kept;
}

}  // namespace

std::string outline_of(const Json& model) {
  const Json settings = settings_in(model);
  return settings.is_object() ? to_text(settings) : "{}";
}

Unsupported with_distil_command(const Unsupported& refusal, const std::string& path,
                                std::string_view head) {
  if (!std::string_view(refusal.what()).ends_with(advice)) return refusal;
  const bool has_heads = std::string_view(refusal.what()).find("multi-task") != std::string::npos;
  return Unsupported(
      fmt::format(
          "{}: dpsinter distil --teacher {}{} --structure POSCAR --temperature 300 -o student.dps",
          refusal.what(), shell_word(path.starts_with('-') ? "./" + path : path),
          !head.empty() ? " --head " + shell_word(std::string(head))
          : has_heads   ? " --head HEAD"
                        : ""),
      refusal.outline);
}

void refuse_multi_task() {
  refuse_feature("a multi-task model, until one of its heads is frozen,");
}

void refuse_descriptor(std::string_view name) {
  throw Unsupported(
      fmt::format("descriptor {} is not supported (supported: se_e2_a, se_e2_r, se_e3, se_atten, "
                  "se_atten_v2, hybrids of those, and dpa4c). {}",
                  quote(name), advice));
}

void refuse_feature(std::string_view feature) {
  throw Unsupported(fmt::format("{} is not supported. {}", feature, advice));
}

void refuse_model_type(std::string_view type) {
  const bool energy = type.find("ener") != std::string_view::npos || type == "pairwise_dprc";
  throw Unsupported(fmt::format(
      "model type {} is not supported (supported: ener, dipole, polar, dos and property){}{}",
      quote(type), energy ? ". " : "", energy ? advice : ""));
}

}  // namespace dpsinter::formats

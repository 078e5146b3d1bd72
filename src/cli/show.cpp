#include <fmt/ranges.h>

#include "cli/common.h"
#include "core/error.h"
#include "core/log.h"
#include "formats/description.h"

namespace dpsinter::cli {
namespace {

// A model that is refused is described by what its file says of itself.
Json describe_file(const std::string& name, const std::string& head) {
  try {
    return Json::parse(description_of(open_model(find_model(name), head)));
  } catch (const Unsupported& refusal) {
    Json json = {{"supported", false}};
    json.update(Json::parse(refusal.outline));
    if (json["supported"] == false || !head.empty()) log_warning("{}", refusal.what());
    if (json.contains("descriptor") && !json["descriptor"].is_array())
      json["descriptor"] = Json::array({json["descriptor"]});
    return json;
  }
}

std::string plain(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null() || (value.is_array() && value.empty())) return "none";
  std::vector<std::string> parts;
  if (!value.is_array()) return value.dump();
  for (const Json& item : value) parts.push_back(item.is_string() ? plain(item) : item.dump());
  return fmt::format("{}", fmt::join(parts, " "));
}

std::string to_text(const Json& object, std::size_t indent) {
  std::string text;
  for (const auto& [key, value] : object.items()) {
    const std::string label = std::string(indent, ' ') + key;
    if (value.is_object()) {
      text += label + "\n" + to_text(value, indent + 2);
    } else if (value.is_array() && !value.empty() && std::ranges::all_of(value, &Json::is_object)) {
      for (const Json& item : value) text += label + "\n" + to_text(item, indent + 2);
    } else {
      text += fmt::format("{:<23} {}\n", label, plain(value));
    }
  }
  return text;
}

class Show final : public Command {
 public:
  Arguments arguments() override {
    return {{.names = "INPUT", .target = &input_, .help = "The model", .required = true},
            {"ATTRIBUTES",
             &parts_,
             "The parts to show (default: all)",
             {"type-map", "descriptor", "fitting-net", "size", "history", "model-branch"}},
            head_argument(head_),
            json_argument(json_)};
  }

  void run() override {
    Json all = describe_file(input_, head_);
    Json shown = parts_.empty() ? all : Json::object();
    for (std::string part : parts_) {
      std::ranges::replace(part, '-', '_');
      if (part == "model_branch") part = "heads";
      if (part != "heads" && all.contains("heads") && !all.contains("format"))
        fail("{}: it has several heads; choose one with --head, or list them with model-branch",
             input_);
      shown[part] = all[part];
    }
    json_ ? print_json(shown) : print_text(to_text(shown, 0));
  }

 private:
  std::string input_;
  std::string head_;
  std::vector<std::string> parts_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_show() { return std::make_unique<Show>(); }

}  // namespace dpsinter::cli

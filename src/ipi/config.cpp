#include "ipi/config.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace dpsinter::ipi {
namespace {

using Json = nlohmann::json;

constexpr int max_depth = 16;
constexpr std::array<std::string_view, 10> keys = {
    "use_unix",        "host", "port",  "graph_file", "coord_file", "atom_type", "verbose",
    "max_force_error", "save", "report"};

Json parse_object(std::string_view text) {
  const LineReader refuses_utf16(text);
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > max_depth) fail("it is nested more than {} deep", max_depth);
    return true;
  };
  try {
    Json json = Json::parse(text, shallow);
    if (!json.is_object()) fail("expected a JSON object with the keys {}", fmt::join(keys, ", "));
    return json;
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("this is not valid JSON:{}", what.substr(what.find(']') + 1));
  }
}

const Json& member(const Json& json, const char* key, bool (Json::*is)() const noexcept,
                   std::string_view expected) {
  if (!json.contains(key)) fail("the key \"{}\" is missing", key);
  if (!(json[key].*is)()) fail("\"{}\" is {}, expected {}", key, quote(json[key].dump()), expected);
  return json[key];
}

int integer(const Json& json, const char* key, int low, int high) {
  const std::string expected = fmt::format("a whole number from {} to {}", low, high);
  const auto value = member(json, key, &Json::is_number_integer, expected).get<double>();
  if (value < low || value > high) fail("\"{}\" is {}, expected {}", key, value, expected);
  return static_cast<int>(value);
}

int type_of(std::string_view name, const Config& config, const Model& model) {
  const auto& names = model.type_map;
  const auto named = std::ranges::find(names, name);
  if (config.atom_type.empty()) {
    if (std::ranges::count(names, name) == 1) return static_cast<int>(named - names.begin());
    fail("{} is not one element of the model's type map ({}); give its number in \"atom_type\"",
         quote(name), fmt::join(names, " "));
  }
  const auto found = config.atom_type.find(name);
  if (found == config.atom_type.end()) fail("{} is not in \"atom_type\"", quote(name));
  const int type = found->second;
  if (type >= static_cast<int>(model.ntypes)) {
    fail("\"atom_type\" gives {} the type {}, but the model's types are 0 to {}", quote(name), type,
         model.ntypes - 1);
  }
  if (type >= 0 && named != names.end() && names[type] != name) {
    fail(
        "\"atom_type\" gives {0} the type {1}, which the model calls {2}; correct or remove "
        "\"atom_type\", or if that is meant, rename the atoms there and in this file, as to {0}_1",
        name, type, names[type]);
  }
  return type;
}

}  // namespace

Config parse_config(std::string_view json_text) {
  const Json json = parse_object(json_text);
  for (const auto& item : json.items()) {
    if (item.key().starts_with('_') || std::ranges::count(keys, item.key()) > 0) continue;
    log_warning("the key {} is not used (known: {})", quote(item.key()), fmt::join(keys, ", "));
  }
  const auto text = [&](const char* key) -> std::string {
    return member(json, key, &Json::is_string, "text").get<std::string>();
  };
  const auto flag = [&](const char* key) {
    return member(json, key, &Json::is_boolean, "true or false").get<bool>();
  };
  Config config{.graph_file = text("graph_file"),
                .coord_file = text("coord_file"),
                .verbose = json.contains("verbose") && flag("verbose")};
  config.address = flag("use_unix")
                       ? Address{.path = "/tmp/ipi_" + text("host")}
                       : Address{.host = text("host"), .port = integer(json, "port", 1, 65535)};
  if (json.contains("max_force_error"))
    config.max_force_error =
        member(json, "max_force_error", &Json::is_number, "a number").get<double>();
  for (const auto& [key, file] : {std::pair("save", &config.save), {"report", &config.report}}) {
    if (!json.contains(key)) continue;
    if (!config.max_force_error) fail("\"{}\" goes only with \"max_force_error\"", key);
    *file = text(key);
  }
  if (!json.contains("atom_type")) return config;
  const Json& types = member(json, "atom_type", &Json::is_object, "names with their type numbers");
  for (const auto& item : types.items()) {
    config.atom_type[item.key()] = integer(types, item.key().c_str(), -1, 1'000'000);
  }
  return config;
}

std::vector<int> parse_types(std::string_view xyz, const Config& config, const Model& model) {
  LineReader lines(xyz);
  const std::string_view first = lines.next().value_or("");
  const auto count = to_integer(first);
  if (!count || *count < 1) fail("line 1 is {}, expected the number of atoms", quote(first));
  lines.next();
  std::map<std::string_view, int> known;
  std::vector<int> types;
  while (types.size() < static_cast<std::size_t>(*count)) {
    const auto line = lines.next();
    if (!line) fail("it ends after {} of its {} atoms", types.size(), *count);
    with_context(fmt::format("line {}", lines.line_number()), [&] {
      const std::vector<std::string_view> words = split_words(*line);
      if (words.size() < 4) fail("it is {}, expected a name and a position", quote(*line));
      if (!known.contains(words[0])) known[words[0]] = type_of(words[0], config, model);
      types.push_back(known[words[0]]);
    });
  }
  return types;
}

}  // namespace dpsinter::ipi

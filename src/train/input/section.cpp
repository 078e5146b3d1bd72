#include "train/input/section.h"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "formats/yaml.h"

namespace dpsinter::train {
namespace {

// Edits, where swapping two neighbours is one.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t differs = std::tolower(a[i - 1]) == std::tolower(b[j - 1]) ? 0 : 1;
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + differs});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost.back().back();
}

template <typename Words>
std::optional<std::string> nearest(const std::string& word, const Words& words) {
  std::optional<std::string> best;
  std::size_t least = std::max<std::size_t>(word.size() / 3, 1) + 1;
  for (const std::string& other : words) {
    const std::size_t edits =
        std::max(word.size(), other.size()) > 64 ? least : distance(word, other);
    if (edits < least) best = other;
    least = std::min(least, edits);
  }
  return best;
}

std::string shown(const Json& value) {
  if (value.is_string()) return quote(value.get<std::string>());
  const std::string text = formats::to_text(value);
  return text.size() > 40 ? text.substr(0, 37) + "..." : text;
}

}  // namespace

Json parse_input(std::string_view text, bool yaml) {
  if (text.find('\0') != std::string_view::npos) fail("it is not UTF-8 text");
  if (trim(without_byte_order_mark(text)).empty()) fail("the file is empty");
  if (yaml) return formats::parse_yaml(text);
  try {
    return formats::parse_json(text);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail("this is not valid JSON: {}", cause.substr(cause.find(' ') + 1, 200));
  }
}

bool named_as_yaml(const std::filesystem::path& path) {
  std::string suffix = path.extension();
  for (char& c : suffix) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return suffix == ".yaml" || suffix == ".yml";
}

Section::Section(const Json& given, Json& resolved, std::string path)
    : given_(&given), resolved_(&resolved), path_(std::move(path)) {
  if (!given.is_object())
    fail("{} is {}, expected keys and values", path_.empty() ? "it" : path_, shown(given));
  resolved = Json::object();
}

std::string Section::path_of(const std::string& key) const {
  return path_.empty() ? key : path_ + "." + key;
}

void Section::refuse(const std::string& key, std::string_view why) const {
  fail("{} {}", path_of(key), why);
}

const Json* Section::find(const Key& key) {
  const Json* found = nullptr;
  for (const std::string& name : key) {
    known_.insert(name);
    const auto entry = given_->find(name);
    if (entry == given_->end() || entry->is_null()) continue;
    if (found != nullptr) refuse(name, fmt::format("is another name of {}; give only one", key[0]));
    found = &*entry;
  }
  return found;
}

bool Section::has(const Key& key) { return find(key) != nullptr; }

const Json& Section::value(const Key& key, const Json& fallback) {
  const Json* found = find(key);
  if (found != nullptr || !fallback.is_null())
    return (*resolved_)[key[0]] = found != nullptr ? *found : fallback;
  for (const auto& item : given_->items()) {
    if (known_.contains(item.key()) || !nearest(item.key(), key)) continue;
    refuse(key[0], fmt::format("is missing; did you mean it by {}?", quote(item.key())));
  }
  refuse(key[0], "is missing");
}

bool Section::flag(const Key& key, bool fallback) {
  const Json& item = value(key, fallback);
  if (!item.is_boolean()) refuse(key[0], fmt::format("is {}, expected true or false", shown(item)));
  return item.get<bool>();
}

double Section::to_number(const std::string& key, const Json& item, Range range) const {
  if (item.is_number() && item.get<double>() >= range.least && item.get<double>() <= range.most)
    return item.get<double>();
  refuse(key, fmt::format("is {}, expected a number from {:g} to {:g}", shown(item), range.least,
                          range.most));
}

std::size_t Section::to_count(const std::string& key, const Json& item, Range range) const {
  const double number = to_number(key, item, range);
  if (number != std::floor(number))
    refuse(key, fmt::format("is {}, expected a whole number", shown(item)));
  return item.is_number_unsigned() ? item.get<std::size_t>() : static_cast<std::size_t>(number);
}

const Json::array_t& Section::to_list(const std::string& key, const Json& item) const {
  if (!item.is_array()) refuse(key, fmt::format("has {}, expected a list", shown(item)));
  return formats::to_list(item);
}

double Section::number_or(const Key& key, Range range, double fallback) {
  return to_number(key[0], value(key, fallback), range);
}

double Section::number(const Key& key, Range range, const Json& fallback) {
  if (!has(key) && given_->contains(key[0])) to_number(key[0], {}, range);
  return to_number(key[0], value(key, fallback), range);
}

std::size_t Section::count(const Key& key, Range range, const Json& fallback) {
  if (!has(key) && given_->contains(key[0]) && !fallback.is_null()) to_count(key[0], {}, range);
  return to_count(key[0], value(key, fallback), range);
}

std::vector<std::size_t> Section::counts(const Key& key, Range range, const Json& fallback) {
  std::vector<std::size_t> items;
  for (const Json& item : to_list(key[0], value(key, fallback)))
    items.push_back(to_count(fmt::format("{}[{}]", key[0], items.size()), item, range));
  return items;
}

std::vector<double> Section::numbers(const Key& key, Range range) {
  std::vector<double> found;
  for (const Json& item : to_list(key[0], value(key)))
    found.push_back(to_number(key[0], item, range));
  return found;
}

std::string Section::text(const Key& key, const Json& fallback) {
  const Json& item = value(key, fallback);
  if (!item.is_string() || item.get_ref<const std::string&>().empty())
    refuse(key[0], fmt::format("is {}, expected text", shown(item)));
  return item.get<std::string>();
}

std::string Section::choice(const Key& key, const std::vector<std::string>& choices,
                            const Json& fallback) {
  std::string word = text(key, fallback);
  if (std::ranges::count(choices, word) > 0) return word;
  refuse(key[0],
         fmt::format("{} is not supported (supported: {})", quote(word), fmt::join(choices, ", ")));
}

Section Section::section(const Key& key) {
  static const Json empty = Json::object();
  const Json* found = find(key);
  return {found != nullptr ? *found : empty, (*resolved_)[key[0]], path_of(key[0])};
}

std::vector<Section> Section::sections(const Key& key) {
  to_list(key[0], value(key));
  const Json& items = *find(key);
  std::vector<Section> found;
  for (std::size_t i = 0; i < items.size(); ++i)
    found.emplace_back(items[i], (*resolved_)[key[0]][i],
                       fmt::format("{}[{}]", path_of(key[0]), i));
  return found;
}

void Section::ignore(const std::vector<std::string>& keys) {
  for (const std::string& key : keys) {
    if (has({key})) value({key});
  }
}

void Section::only(const std::string& key, const Json& harmless) {
  const Json* found = find({key});
  if (found == nullptr || *found == harmless || (found->is_structured() && found->empty())) return;
  refuse(key, harmless.is_null()
                  ? "is not supported"
                  : fmt::format("is {}, and only {} is supported", shown(*found), shown(harmless)));
}

void Section::finish() const {
  for (const auto& item : given_->items()) {
    if (item.key().starts_with('_') || known_.contains(item.key())) continue;
    const std::optional<std::string> meant = nearest(item.key(), known_);
    fail("{}the key {} is not known{}", path_.empty() ? "" : path_ + ": ", quote(item.key()),
         meant ? fmt::format("; did you mean \"{}\"?", *meant) : "");
  }
}

}  // namespace dpsinter::train

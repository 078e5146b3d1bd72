#include "formats/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>

namespace dpsinter::formats {
namespace {

Json plain_scalar(const std::string& text) {
  if (text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "false" || text == "False" || text == "FALSE") return false;
  if (text.empty() || std::string_view("+-.0123456789").find(text[0]) == std::string_view::npos)
    return text;
  if (const auto whole = to_integer(text)) {
    return *whole < 0 ? Json(*whole) : Json(static_cast<std::uint64_t>(*whole));
  }
  const auto number = to_double(text);
  return number ? Json(*number) : Json(text);
}

// Builds JSON from the parser's events. An alias is a copy, so copies count against a limit.
// NOLINTNEXTLINE(bugprone-exception-escape): making a null Json cannot throw.
class TreeBuilder final : public YAML::EventHandler {
 public:
  Json tree;

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override { add({Json(), anchor}); }
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    add({tag == "?" ? plain_scalar(text) : Json(text), anchor, 1 + text.size() / 16});
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end())
      fail("line {}: an alias refers to the part that holds it", mark.line + 1);
    count_copy(found->second);
    add(found->second);
  }
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/,
                       YAML::anchor_t anchor, YAML::EmitterStyle::value /*style*/) override {
    open(Json::array(), anchor);
  }
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Json::object(), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Part {  // NOLINT(bugprone-exception-escape)
    Json value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::size_t size = 1;
    std::size_t depth = 1;
    std::optional<std::string> key;  // In an open map, the one whose value comes next.
  };

  static constexpr std::size_t max_copies = 1 << 22;

  void count_copy(const Part& part) {
    copies_ += part.size;
    if (copies_ > max_copies) fail("its aliases stand for more than {} values", max_copies);
  }

  void require_depth(std::size_t more) const {
    if (open_.size() + more <= max_json_depth) return;
    fail("it is nested past the limit of {} levels", max_json_depth);
  }

  void open(Json empty, YAML::anchor_t anchor) {
    require_depth(1);
    open_.push_back({std::move(empty), anchor});
  }

  void close() {
    Part part = std::move(open_.back());
    open_.pop_back();
    add(std::move(part));
  }

  void add(Part part) {
    require_depth(part.depth);
    if (const YAML::anchor_t anchor = std::exchange(part.anchor, YAML::NullAnchor)) {
      count_copy(part);
      anchored_[anchor] = part;
    }
    if (open_.empty()) {
      tree = std::move(part.value);
      return;
    }
    Part& parent = open_.back();
    parent.size += part.size;
    parent.depth = std::max(parent.depth, part.depth + 1);
    if (parent.value.is_array()) {
      parent.value.push_back(std::move(part.value));
    } else if (parent.key) {
      parent.value[*std::exchange(parent.key, std::nullopt)] = std::move(part.value);
    } else {
      parent.key = to_key(part.value);
    }
  }

  std::vector<Part> open_;
  std::map<YAML::anchor_t, Part> anchored_;
  std::size_t copies_ = 0;
};

}  // namespace

Json parse_yaml(std::string_view text) {
  TreeBuilder builder;
  try {
    std::istringstream stream{std::string(text)};
    YAML::Parser(stream).HandleNextDocument(builder);
  } catch (const YAML::Exception& error) {
    fail("line {}: this is not valid YAML: {}", error.mark.line + 1, quote(error.msg));
  }
  return std::move(builder.tree);
}

}  // namespace dpsinter::formats

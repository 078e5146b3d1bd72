#include "core/text.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"

namespace dpsinter {
namespace {

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

template <typename Number>
std::optional<Number> parse_whole(std::string_view word) {
  if (word.size() > 1 && word[0] == '+' && word[1] != '-') word.remove_prefix(1);
  Number value{};
  const char* end = word.data() + word.size();
  const auto [stop, error] = std::from_chars(word.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

}  // namespace

std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> words;
  for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
    words.push_back(
        text.substr(0, std::find_if(text.begin(), text.end(), is_blank) - text.begin()));
  }
  return words;
}

std::optional<double> to_double(std::string_view word) {
  if (const auto value = parse_whole<double>(word)) return value;
  const std::size_t exponent = word.find_first_of("Dd");
  if (exponent == std::string_view::npos) return std::nullopt;
  std::string respelt(word);
  respelt[exponent] = 'e';
  return parse_whole<double>(respelt);
}

std::optional<std::int64_t> to_integer(std::string_view word) {
  return parse_whole<std::int64_t>(word);
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + '\'';
}

std::string quote(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string quoted = "\"";
  for (const char c : text.substr(0, longest)) {
    const auto byte = static_cast<unsigned char>(c);
    quoted += byte >= 0x20 && byte < 0x7f ? std::string(1, c) : fmt::format("\\x{:02x}", byte);
  }
  return quoted + (text.size() > longest ? "...\"" : "\"");
}

LineReader::LineReader(std::string_view text) : rest_(without_byte_order_mark(text)) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail("the text is UTF-16; save it as UTF-8");
  }
}

std::optional<std::string_view> LineReader::next() {
  if (rest_.empty()) return std::nullopt;
  const auto is_end = [](char c) { return c == '\n' || c == '\r'; };
  const std::size_t length = std::find_if(rest_.begin(), rest_.end(), is_end) - rest_.begin();
  const std::string_view line = rest_.substr(0, length);
  rest_.remove_prefix(length);
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest_.size()));
  ++line_number_;
  return trim(line);
}

std::string describe_bytes(std::size_t bytes) {
  const auto size = static_cast<double>(bytes);
  return size < 1e6 ? fmt::format("{:.0f} kB", size / 1e3) : fmt::format("{:.1f} MB", size / 1e6);
}

std::string describe_duration(double seconds) {
  if (seconds < 120) return fmt::format("{:.0f} s", seconds);
  if (seconds < 7200) return fmt::format("{:.0f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace dpsinter

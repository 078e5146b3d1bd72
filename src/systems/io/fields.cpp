#include "systems/io/fields.h"

#include "systems/frame.h"

namespace dpsinter {

std::string_view take_word(std::string_view& text) {
  const auto is_blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  const auto* first = std::find_if_not(text.begin(), text.end(), is_blank);
  const auto* last = std::find_if(first, text.end(), is_blank);
  text = {last, text.end()};
  return {first, last};
}

void split_words_into(std::string_view text, Words& words) {
  words.clear();
  for (auto word = take_word(text); !word.empty(); word = take_word(text)) words.push_back(word);
}

Words split_at(std::string_view text, std::string_view separators) {
  Words items;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find_first_of(separators));
    if (!item.empty()) items.push_back(item);
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return items;
}

std::string_view without_comment(std::string_view line, std::string_view marks) {
  for (const char mark : marks) line = line.substr(0, line.find(mark));
  return trim(line);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

bool starts_as_number(std::string_view text) {
  return !text.empty() &&
         ((text[0] >= '0' && text[0] <= '9') || text[0] == '-' || text[0] == '+' || text[0] == '.');
}

std::size_t lines_that_fit(const TextLines& lines, std::size_t count, std::size_t columns) {
  return std::min(count, (lines.bytes_left() + 1) / (2 * columns));
}

double any_number(std::string_view word, std::string_view what) {
  const auto value = to_double(word);
  if (!value) fail("{} is {}, expected a number", what, quote(word));
  return *value;
}

double finite_number(std::string_view word, std::string_view what) {
  const auto value = to_double(word);
  if (!value || !std::isfinite(*value))
    fail("{} is {}, expected a finite number", what, quote(word));
  return *value;
}

std::int64_t integer_within(std::string_view word, std::int64_t low, std::int64_t high,
                            std::string_view what) {
  const auto value = to_integer(word);
  if (!value || *value < low || *value > high) {
    fail("{} is {}, expected an integer from {} to {}", what, quote(word), low, high);
  }
  return *value;
}

Vec3 finite_vector(std::span<const std::string_view> words, std::size_t first,
                   std::string_view what) {
  if (words.size() < first + 3) {
    fail("there are {} values, expected at least {}", words.size(), first + 3);
  }
  return {finite_number(words[first], what), finite_number(words[first + 1], what),
          finite_number(words[first + 2], what)};
}

std::string_view required_line(TextLines& lines, std::string_view what) {
  const auto line = lines.next();
  if (!line) fail("the file ends before {}", what);
  return *line;
}

std::string_view atom_line(TextLines& lines, std::size_t done, std::size_t atoms) {
  const auto line = lines.next();
  if (!line) fail("the file ends after {} of the frame's {} atoms", done, atoms);
  return *line;
}

void skip_atoms(TextLines& lines, std::size_t atoms) {
  for (std::size_t done = 0; done < atoms; ++done) atom_line(lines, done, atoms);
}

Vec3 checked_position(const Vec3& position) {
  for (const double x : position) {
    if (std::abs(x) <= system_limits::coordinate) continue;
    fail("the coordinate {} is past the limit of {:g} Å", x, system_limits::coordinate);
  }
  return position;
}

}  // namespace dpsinter

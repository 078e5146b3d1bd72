// Reading text as people save it: any line ending, a byte-order mark, tabs and trailing blanks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dpsinter {

std::string_view without_byte_order_mark(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split_words(std::string_view text);

// The whole of `word` as a number, whatever the locale. A leading plus and Fortran's 1.0D+00 are
// accepted, and so are "nan" and "inf", which callers must judge.
std::optional<double> to_double(std::string_view word);
std::optional<std::int64_t> to_integer(std::string_view word);

// Input text for a message: in quotes, cut short, and with unprintable bytes escaped.
std::string quote(std::string_view text);

// One word for a POSIX shell, which expands nothing in it.
std::string shell_word(std::string_view text);

// Hands out trimmed lines. Refuses UTF-16, by name.
class LineReader {
 public:
  explicit LineReader(std::string_view text);

  std::optional<std::string_view> next();
  std::size_t line_number() const { return line_number_; }  // Of the last line handed out.
  std::size_t bytes_left() const { return rest_.size(); }

 private:
  std::string_view rest_;
  std::size_t line_number_ = 0;
};

// For messages: "431 kB".
std::string describe_bytes(std::size_t bytes);
// "42 s", "17 min" or "3.5 h".
std::string describe_duration(double seconds);

}  // namespace dpsinter

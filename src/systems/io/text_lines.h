// The lines of a text that may be larger than memory.
#pragma once

#include <cstddef>
#include <cstdio>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/text.h"

namespace dpsinter {

struct StreamCloser {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};
using Stream = std::unique_ptr<std::FILE, StreamCloser>;

// Opens a regular file for reading. An error names it.
Stream open_stream(const std::string& path);

// Hands out lines as LineReader does, from memory or from a stream that it reads block by block.
// A line stays valid until the next call of forget().
class TextLines {
 public:
  explicit TextLines(std::string_view text) : start_(text), block_(text) {}
  explicit TextLines(std::FILE* stream);
  TextLines(const TextLines&) = delete;
  TextLines& operator=(const TextLines&) = delete;

  // The first block of the text, which is valid until forget() is called.
  std::string_view start() const { return start_; }

  std::optional<std::string_view> next();
  std::optional<std::string_view> peek();  // What next() will give.
  // Frees the lines that have been handed out.
  void forget();

  // The number of the last line handed out.
  std::size_t line_number() const { return line_number_; }
  // The bytes that are known to follow. A pipe may bring more.
  std::size_t bytes_left() const { return block_.bytes_left() + unfinished_.size() + unread_; }

 private:
  // Makes sure that `block_` has a line, unless the text has ended.
  void refill();

  std::FILE* stream_ = nullptr;
  std::size_t unread_ = 0;          // The bytes of a file that have not been read.
  std::deque<std::string> blocks_;  // Each holds whole lines.
  std::string unfinished_;          // The start of the line that follows the last block.
  std::string_view start_;
  LineReader block_;
  std::size_t line_number_ = 0;
};

}  // namespace dpsinter

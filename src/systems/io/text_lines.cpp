#include "systems/io/text_lines.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "core/error.h"
#include "core/file.h"

namespace dpsinter {
namespace {

// A block is large enough to show a file's format, and small enough to stay in cache.
constexpr std::size_t text_block_bytes = std::size_t{1} << 17;
// A line of coord.raw is a whole frame, so this allows some ten million atoms there.
constexpr std::size_t max_line_bytes = std::size_t{1} << 30;

}  // namespace

Stream open_stream(const std::string& path) {
  read_file_start(path, 0);  // This refuses a folder, and a pipe that would block.
  Stream stream(std::fopen(path.c_str(), "rbe"));
  if (!stream) fail("{}: cannot open: {}", path, std::strerror(errno));
  return stream;
}

TextLines::TextLines(std::FILE* stream) : stream_(stream), block_("") {
  struct stat status {};
  if (::fstat(::fileno(stream), &status) == 0 && S_ISREG(status.st_mode)) unread_ = status.st_size;
  refill();
  if (!blocks_.empty()) start_ = blocks_.front();
}

std::optional<std::string_view> TextLines::next() {
  refill();
  const auto line = block_.next();
  if (line) ++line_number_;
  return line;
}

std::optional<std::string_view> TextLines::peek() {
  refill();
  return LineReader(block_).next();
}

void TextLines::forget() {
  while (blocks_.size() > 1) blocks_.pop_front();
}

void TextLines::refill() {
  if (stream_ == nullptr || block_.bytes_left() > 0) return;
  std::string text = std::exchange(unfinished_, {});
  while (stream_ != nullptr) {
    const std::size_t old = text.size();
    if (old > max_line_bytes) fail("a line is past the limit of {} bytes", max_line_bytes);
    text.resize(old + text_block_bytes);
    const std::size_t count = std::fread(&text[old], 1, text_block_bytes, stream_);
    if (std::ferror(stream_) != 0) fail("cannot read: {}", std::strerror(errno));
    text.resize(old + count);
    unread_ -= std::min(unread_, count);
    if (count < text_block_bytes) {
      stream_ = nullptr;
      break;
    }
    // A carriage return in the last byte may be the first half of a line ending.
    const std::size_t end =
        std::string_view(text).substr(old, count - (text.back() == '\r')).find_last_of("\r\n");
    if (end == std::string_view::npos) continue;
    unfinished_ = text.substr(old + end + 1);
    text.resize(old + end + 1);
    break;
  }
  block_ = LineReader(blocks_.emplace_back(std::move(text)));
}

}  // namespace dpsinter

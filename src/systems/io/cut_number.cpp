#include "systems/io/cut_number.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "core/error.h"
#include "systems/io/fields.h"

namespace dpsinter {
namespace {

// This much of the file's end holds dozens of lines of atoms.
constexpr long tail_bytes = 8192;
// People type few digits and few lines, and those show nothing about a cut.
constexpr std::size_t least_peers = 4;
constexpr std::ptrdiff_t least_peer_decimals = 4;

std::ptrdiff_t digits_in(std::string_view word) {
  return std::ranges::count_if(word, [](unsigned char c) { return std::isdigit(c) != 0; });
}

std::ptrdiff_t decimals_in(std::string_view word) {
  return digits_in(word.substr(std::min(word.find('.'), word.size())));
}

// The peers of the last word end the earlier lines that have as many words. Where the lines are too
// long for that, they are the other words of its own line.
Words peers_of_last_word(const Words& lines, const Words& last_line) {
  Words peers;
  for (const std::string_view line : lines) {
    const Words words = split_words(line);
    if (words.size() == last_line.size() && to_double(words.back())) peers.push_back(words.back());
  }
  if (peers.size() >= least_peers || last_line.size() < 2 * least_peers) return peers;
  return {last_line.begin() + 1, last_line.end() - 1};
}

}  // namespace

void require_whole_last_number(std::FILE* stream) {
  if (std::fseek(stream, -tail_bytes, SEEK_END) != 0) std::rewind(stream);
  std::string tail(tail_bytes, '\0');
  tail.resize(std::fread(tail.data(), 1, tail.size(), stream));
  if (tail.empty() || std::isspace(static_cast<unsigned char>(tail.back())) != 0) return;

  Words lines = split_at(tail, "\r\n");
  const Words last_line = split_words(lines.back());
  lines.pop_back();
  const std::string_view last = last_line.back();
  const Words peers = peers_of_last_word(lines, last_line);
  const auto is_longer = [&](std::string_view peer) {
    return digits_in(peer) > digits_in(last) &&
           decimals_in(peer) >= std::max(decimals_in(last) + 1, least_peer_decimals);
  };
  if (!to_double(last) || peers.size() < least_peers || !std::ranges::all_of(peers, is_longer))
    return;
  fail(
      "it seems to be cut short: it ends with {} and no line break, after numbers such as {}; if "
      "it "
      "is whole, add a line break",
      quote(last), quote(peers.back()));
}

}  // namespace dpsinter

// What the readers of text formats share: words, checked numbers, and errors that give the line.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"
#include "core/text.h"
#include "systems/cell.h"
#include "systems/io/text_lines.h"

namespace dpsinter {

using Words = std::vector<std::string_view>;

// Removes the first word from `text` and returns it. It is empty if there is none.
std::string_view take_word(std::string_view& text);

// As split_words(), into a list whose memory is reused from line to line.
void split_words_into(std::string_view text, Words& words);

// The parts of `text` between any of `separators`, without the empty ones.
Words split_at(std::string_view text, std::string_view separators);

// `line` up to the first of `marks`, trimmed.
std::string_view without_comment(std::string_view line, std::string_view marks = "#");

std::string lower_case(std::string_view text);

// Whether `text` starts with a digit, a sign or a point.
bool starts_as_number(std::string_view text);

// How many of `count` lines of `columns` words the rest of the text can hold. Reserving for no more
// than that keeps a false count from taking memory.
std::size_t lines_that_fit(const TextLines& lines, std::size_t count, std::size_t columns);

// These fail with a message that calls the value `what`, such as "a coordinate".
double any_number(std::string_view word, std::string_view what);  // It may be NaN or infinite.
double finite_number(std::string_view word, std::string_view what);
std::int64_t integer_within(std::string_view word, std::int64_t low, std::int64_t high,
                            std::string_view what);
Vec3 finite_vector(std::span<const std::string_view> words, std::size_t first,
                   std::string_view what);
std::string_view required_line(TextLines& lines, std::string_view what);

// The next line of a frame, of whose `atoms` lines `done` are read.
std::string_view atom_line(TextLines& lines, std::size_t done, std::size_t atoms);
// Passes over the lines of a frame's atoms.
void skip_atoms(TextLines& lines, std::size_t atoms);

// Fails unless a position is within the limit on coordinates.
Vec3 checked_position(const Vec3& position);

// Runs `work`, and puts the number of the line last read in front of any Error that it throws.
template <typename Work>
decltype(auto) with_line_number(const TextLines& lines, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    fail("line {}: {}", std::max<std::size_t>(lines.line_number(), 1), error.what());
  }
}

}  // namespace dpsinter

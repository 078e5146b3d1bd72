// One pass over a system: which of its frames are wanted, and what the user should be told.
#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/error.h"
#include "systems/io/limits.h"

namespace dpsinter {

class Reading {
 public:
  Reading() = default;  // This takes every frame.
  static Reading first(std::size_t count) { return {count, std::nullopt}; }
  // The numbers of `frames` ascend. With none, the pass only counts.
  static Reading only(std::vector<std::size_t> frames) {
    const std::size_t end = frames.empty() ? no_end : frames.back() + 1;
    return {end, std::move(frames)};
  }

  // A reader calls this once for each frame, and keeps the frame if it is true.
  bool takes_next() {
    if (seen_ == system_limits::frames) {
      fail("the frames are past the limit of {}", system_limits::frames);
    }
    const std::size_t frame = seen_++;
    return frame < end_ && (!only_ || std::binary_search(only_->begin(), only_->end(), frame));
  }
  bool finished() const { return seen_ >= end_; }  // No later frame is wanted.
  bool takes_all() const { return end_ == no_end && !only_; }
  std::size_t seen() const { return seen_; }

  // A warning that every frame repeats is kept once.
  void warn(std::string message) {
    if (warnings_.size() < max_warnings) warnings_.insert(std::move(message));
  }
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  static constexpr std::size_t no_end = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t max_warnings = 20;  // More would not be read.

  Reading(std::size_t end, std::optional<std::vector<std::size_t>> only)
      : end_(end), only_(std::move(only)) {}

  std::size_t end_ = no_end;
  std::optional<std::vector<std::size_t>> only_;
  std::size_t seen_ = 0;
  std::set<std::string> warnings_;
};

}  // namespace dpsinter

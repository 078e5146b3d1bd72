// The processes that share a run. The defaults are those of a run on one.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

namespace dpsinter::tune {

struct Ranks {
  std::size_t rank = 0;
  std::size_t count = 1;
  // Replaces each value by its sum over all ranks.
  std::function<void(std::span<double>)> sum = [](std::span<double>) {};
  // Replaces the bytes by those of the first rank.
  std::function<void(std::span<std::byte>)> broadcast = [](std::span<std::byte>) {};

  bool is_first() const { return rank == 0; }

  // Returns the first rank's value, which must be plain data.
  template <typename T>
  T from_first(T value) const {
    broadcast(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // Replaces the text by the first rank's.
  void broadcast_text(std::string& text) const;

  // If the work fails on any rank, this fails on all. The work must make no collective call.
  void fail_together(const std::function<void()>& work) const;
};

}  // namespace dpsinter::tune

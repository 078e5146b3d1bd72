// A one-line progress display on standard error, shown only on a terminal.
#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <string>
#include <utility>

namespace dpsinter {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }
  // Returns the seconds so far, and starts again.
  double lap() {
    const Clock::time_point before = std::exchange(start_, Clock::now());
    return std::chrono::duration<double>(start_ - before).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Progress is off until a program asks for it, so that the library never draws in a host's output.
void enable_progress();
void erase_progress_line();

// Quick work shows nothing, and the line is erased at the end. Safe to advance from many threads.
class Progress {
 public:
  Progress(std::string label, std::size_t total) : label_(std::move(label)), total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase_progress_line(); }

  void advance(std::size_t steps = 1);

 private:
  std::string label_;
  std::size_t total_;
  std::size_t done_ = 0;
  Stopwatch clock_;
  double next_draw_ = 0.3;
  std::mutex mutex_;
};

}  // namespace dpsinter

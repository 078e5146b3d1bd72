#include "core/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "core/text.h"

namespace dpsinter {
namespace {

constexpr const char* erase_line = "\r\033[K";
std::atomic<bool> enabled = false;
std::atomic<bool> drawn = false;

}  // namespace

void enable_progress() { enabled = ::isatty(STDERR_FILENO) != 0; }

void erase_progress_line() {
  if (drawn.exchange(false)) std::fputs(erase_line, stderr);
}

void Progress::advance(std::size_t steps) {
  if (!enabled) return;
  const std::lock_guard lock(mutex_);
  done_ = std::min(done_ + steps, total_);
  const double elapsed = clock_.seconds();
  if (elapsed < next_draw_ || done_ == 0) return;
  next_draw_ = elapsed + 0.1;
  const double fraction = static_cast<double>(done_) / static_cast<double>(total_);
  fmt::print(stderr, "{}{}: {:.0f}%, {} left", erase_line, label_, 100 * fraction,
             describe_duration(elapsed / fraction - elapsed));
  drawn = true;
}

}  // namespace dpsinter

// Messages for people. They go to standard error, so standard output holds only results.
#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace dpsinter {

enum class LogLevel { error, warning, info, debug };

void set_log_level(LogLevel level);
LogLevel log_level();

// Also appends every message to `path`.
void add_log_file(const std::filesystem::path& path);

// For one of several ranks: each message starts with `tag`, and with `errors_only` the rest are
// dropped.
void set_log_rank(std::string tag, bool errors_only);

void log_message(LogLevel level, std::string_view message);

// While one exists, this thread's warnings are kept in it and not shown, so that a library call can
// hand them to its host.
class WarningCapture {
 public:
  WarningCapture();
  WarningCapture(const WarningCapture&) = delete;
  WarningCapture& operator=(const WarningCapture&) = delete;
  ~WarningCapture();

  std::vector<std::string> warnings;

 private:
  WarningCapture* outer_;
};

// Copies a result that went to standard output into the log file, if there is one.
void copy_to_log_file(std::string_view text);

template <typename... Args>
void log_warning(fmt::format_string<Args...> format, Args&&... args) {
  log_message(LogLevel::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_info(fmt::format_string<Args...> format, Args&&... args) {
  log_message(LogLevel::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void log_debug(fmt::format_string<Args...> format, Args&&... args) {
  log_message(LogLevel::debug, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace dpsinter

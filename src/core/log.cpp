#include "core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <cstring>

#include "core/error.h"
#include "core/progress.h"

namespace dpsinter {
namespace {

// Our own loggers, not spdlog's global one, which a host program may be using.
struct Loggers {
  Loggers() { console.set_pattern("dpsinter: %v"); }

  spdlog::logger console{"console", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  spdlog::logger file{"file"};
  LogLevel level = LogLevel::info;
  std::string tag;
  bool errors_only = false;
};

Loggers& loggers() {
  static Loggers instance;
  return instance;
}

thread_local WarningCapture* capture = nullptr;

}  // namespace

WarningCapture::WarningCapture() : outer_(std::exchange(capture, this)) {}
WarningCapture::~WarningCapture() { capture = outer_; }

void set_log_level(LogLevel level) { loggers().level = level; }

LogLevel log_level() { return loggers().level; }

void set_log_rank(std::string tag, bool errors_only) {
  loggers().tag = std::move(tag);
  loggers().errors_only = errors_only;
}

void add_log_file(const std::filesystem::path& path) {
  spdlog::logger& file = loggers().file;
  try {
    file.sinks().push_back(std::make_shared<spdlog::sinks::basic_file_sink_mt>(path.string()));
  } catch (const spdlog::spdlog_ex&) {
    fail("{}: cannot write the log: {}", path.string(), std::strerror(errno));
  }
  file.set_pattern("[%Y-%m-%d %H:%M:%S] %v");
  file.flush_on(spdlog::level::info);
}

void log_message(LogLevel level, std::string_view message) {
  if (level == LogLevel::warning && capture != nullptr) {
    capture->warnings.emplace_back(message);
    return;
  }
  if (level > (loggers().errors_only ? LogLevel::error : loggers().level)) return;
  const std::string line =
      loggers().tag + (level == LogLevel::warning ? "warning: " : "") + std::string(message);
  erase_progress_line();
  loggers().console.log(spdlog::level::info, spdlog::string_view_t(line));
  copy_to_log_file(line);
}

void copy_to_log_file(std::string_view text) {
  loggers().file.log(spdlog::level::info, spdlog::string_view_t(text.data(), text.size()));
}

}  // namespace dpsinter

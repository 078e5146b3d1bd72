// The one exception type for bad input and failed operations.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace dpsinter {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A sound model file of a kind that is not supported.
class Unsupported : public Error {
 public:
  explicit Unsupported(const std::string& message, std::string json = "{}")
      : Error(message), outline(std::move(json)) {}

  std::string outline;  // What the file says of itself, as a JSON object.
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// Runs `work`, and puts "`where`: " in front of any Error that it throws. Parsers give the cause,
// and whoever opened the file names it, so that it is named once.
template <typename Work>
decltype(auto) with_context(std::string_view where, Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Unsupported& error) {
    throw Unsupported(fmt::format("{}: {}", where, error.what()), error.outline);
  } catch (const Error& error) {
    fail("{}: {}", where, error.what());
  }
}

}  // namespace dpsinter

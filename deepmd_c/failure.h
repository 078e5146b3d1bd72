// Failures are exceptions inside the library. A Handle turns them into messages for the caller.
#pragma once

#include <sstream>
#include <stdexcept>

namespace deepmd_c {

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::runtime_error(message.str());
}

}  // namespace deepmd_c

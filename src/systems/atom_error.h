// An error about particular atoms, which a host program can restate with its own names for them.
#pragma once

#include <fmt/ranges.h>

#include <string>
#include <vector>

#include "core/error.h"

namespace dpsinter {

class AtomError : public Error {
 public:
  AtomError(std::vector<std::size_t> indices, std::string rest)
      : Error(sentence(indices, rest)), atoms(std::move(indices)), predicate(std::move(rest)) {}

  template <typename Name>
  static std::string sentence(const std::vector<Name>& names, std::string_view predicate) {
    return fmt::format("atom{} {} {}", names.size() > 1 ? "s" : "", fmt::join(names, " and "),
                       predicate);
  }

  std::vector<std::size_t> atoms;
  std::string predicate;
};

// fail_at({3, 7}, "are at the same point") says "atoms 3 and 7 are at the same point".
template <typename... Args>
[[noreturn]] void fail_at(std::vector<std::size_t> atoms, fmt::format_string<Args...> format,
                          Args&&... args) {
  throw AtomError(std::move(atoms), fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace dpsinter

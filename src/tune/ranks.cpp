#include "tune/ranks.h"

#include "core/error.h"

namespace dpsinter::tune {

void Ranks::broadcast_text(std::string& text) const {
  text.resize(from_first(text.size()));
  if (!text.empty()) broadcast(std::as_writable_bytes(std::span(text)));
}

void Ranks::fail_together(const std::function<void()>& work) const {
  double failures = 0;
  std::string cause = "another rank failed";
  try {
    work();
  } catch (const std::exception& error) {
    failures = 1;
    cause = error.what();
  }
  sum({&failures, 1});
  if (failures > 0) throw Error(cause);
}

}  // namespace dpsinter::tune

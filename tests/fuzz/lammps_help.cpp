#include <cstdint>
#include <string_view>

#include "core/error.h"
#include "plugin/headers.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dpsinter;
  try {
    const plugin::LammpsBuild build =
        plugin::parse_help({reinterpret_cast<const char*>(data), size});
    build.describe();
    plugin::advice_on_headers(build);
  } catch (const Error&) {
    // Refusing is right, and crashing is not.
  }
  return 0;
}

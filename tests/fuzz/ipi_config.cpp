#include <cstdint>
#include <string_view>

#include "core/error.h"
#include "core/log.h"
#include "ipi/config.h"

// Each input is tried as both of the client's files.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dpsinter;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const WarningCapture quiet;
  try {
    ipi::parse_config(text);
  } catch (const Error&) {
    // Refusing is right, and crashing is not.
  }
  try {
    ipi::parse_types(text, {}, {.type_map = {"Cu", "Ag"}, .ntypes = 2});
  } catch (const Error&) {
  }
  return 0;
}

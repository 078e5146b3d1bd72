#include <cstdint>
#include <string_view>

#include "core/error.h"
#include "core/log.h"
#include "train/pair_file.h"
#include "train/settings.h"

// Each input is tried as JSON, as YAML and as a short-range table.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dpsinter;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const WarningCapture quiet;
  for (const bool yaml : {false, true}) {
    try {
      train::parse_settings(text, yaml);
    } catch (const Error&) {
      // Refusing is right, and crashing is not.
    }
  }
  try {
    ShortRange table;
    train::parse_pair_table(text, 1, 4, table);
  } catch (const Error&) {
  }
  return 0;
}

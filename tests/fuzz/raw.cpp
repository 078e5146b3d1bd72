#include "systems/io/raw.h"

#include <cstdint>
#include <cstdlib>

#include "core/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    const std::size_t words = dpsinter::parse_raw_names(text).size();
    const dpsinter::Array table = dpsinter::parse_raw_table(text);
    if (table.size() != words || table.size() != table.shape[0] * table.shape[1]) std::abort();
  } catch (const dpsinter::Error&) {
    return 0;
  }
  return 0;
}

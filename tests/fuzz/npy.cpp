#include "systems/io/npy.h"

#include <cstdint>
#include <cstdlib>

#include "core/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    const dpsinter::Array array = dpsinter::parse_npy({reinterpret_cast<const char*>(data), size});
    if (array.size() > size) std::abort();
  } catch (const dpsinter::Error&) {
    return 0;
  }
  return 0;
}

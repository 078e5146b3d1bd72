#include <cstdint>

#include "core/error.h"
#include "formats/dpmodel/files.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    dpsinter::read_yaml_model({reinterpret_cast<const char*>(data), size});
  } catch (const dpsinter::Error&) {
    return 0;
  }
  return 0;
}

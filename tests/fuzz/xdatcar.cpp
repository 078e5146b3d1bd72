#include "systems/io/xdatcar.h"

#include "structure.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return dpsinter::test::fuzz_structure(dpsinter::parse_xdatcar, data, size);
}

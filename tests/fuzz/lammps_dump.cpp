#include "systems/io/lammps_dump.h"

#include "structure.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return dpsinter::test::fuzz_structure(dpsinter::parse_lammps_dump, data, size);
}

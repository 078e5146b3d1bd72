#include "structure.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto recognise_and_parse = [](std::string_view text) {
    return dpsinter::parser_for(text)(text);
  };
  return dpsinter::test::fuzz_structure(recognise_and_parse, data, size);
}

#include "structure.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto recognise_and_parse = [](dpsinter::TextLines& lines, dpsinter::Reading& reading) {
    return dpsinter::parser_for(lines.start())(lines, reading);
  };
  return dpsinter::test::fuzz_structure(recognise_and_parse, data, size);
}

// Any bytes are either a valid model or an Error.
#include <cstdint>
#include <string_view>

#include "core/error.h"
#include "formats/tensorflow/read_graph.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    if (dpsinter::looks_like_graph(bytes)) dpsinter::read_graph(bytes);
  } catch (const dpsinter::Error&) {
    return 0;
  }
  return 0;
}

// The bytes stand in for whichever of a checkpoint's three files they are most like.
#include "formats/tensorflow/checkpoint.h"

#include <array>
#include <cstdint>

#include "core/error.h"
#include "core/file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::array<std::string, 3> good = {
      dpsinter::read_file(DPSINTER_CHECKPOINT ".index", 1 << 20),
      dpsinter::read_file(DPSINTER_CHECKPOINT ".meta", 1 << 20),
      dpsinter::read_file(DPSINTER_CHECKPOINT ".data-00000-of-00001", 1 << 20)};
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  std::array<std::string_view, 3> files = {good[0], good[1], good[2]};
  files[dpsinter::looks_like_checkpoint_index(bytes) ? 0 : size > good[2].size() ? 1 : 2] = bytes;
  try {
    dpsinter::read_checkpoint(files[0], files[1], files[2]);
  } catch (const dpsinter::Error&) {
    return 0;
  }
  return 0;
}

#include "formats/torch/pickle.h"

#include <cstdint>

#include "formats/torch/read_torch.h"

// A change to an archive mostly ends at its checksums, so the pickle inside is also read by itself.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    dpsinter::torch::read_pickle(bytes.substr(std::min(bytes.find("\x80\x02"), size)));
    dpsinter::read_torch(bytes);
  } catch (const dpsinter::Error&) {
    return 0;
  }
  return 0;
}

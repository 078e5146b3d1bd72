#include <cstdint>
#include <cstdlib>

#include "core/error.h"
#include "systems/io/lmdb_records.h"

namespace {

template <typename Work>
void unless_refused(Work work) {
  try {
    work();
  } catch (const dpsinter::Error&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view record(reinterpret_cast<const char*>(data), size);
  unless_refused([&] {
    if (dpsinter::parse_lmdb_metadata(record).atoms.size() > size) std::abort();
  });
  unless_refused([&] {
    const std::vector<dpsinter::ExtraArray> extras = {{"atom_pref", 1}};
    dpsinter::StoredFrames frames;
    dpsinter::parse_lmdb_frame(record, extras, frames);
    if (frames.system.frames.at(0).size() > size) std::abort();
  });
  return 0;
}

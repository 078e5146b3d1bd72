#include "formats/dps/dps.h"

#include <cstdint>
#include <cstdlib>

#include "core/error.h"
#include "core/log.h"
#include "engine/engines.h"
#include "formats/dps/safetensors.h"
#include "tune/sample_store.h"

namespace dpsinter {
namespace {

// Whatever is accepted must survive a round trip, and run or be refused.
void exercise(std::string_view bytes) try {
  NamedArrays samples;
  const auto model = std::make_shared<const Model>(read_dps(bytes, nullptr, &samples));
  if (read_dps(write_dps(*model)) != *model) std::abort();
  Frame frame{
      .positions = {{0, 0, 0}, {1, 1, 1}}, .types = {0, 0}, .fparam = model->fparam.mean.values};
  frame.aparam.resize(2 * model->aparam.size());
  make_evaluator(model, {.threads = 1})->compute(frame);
  tune::SampleStore(samples, *model).label(*make_evaluator(model, {.threads = 1}));
} catch (const Error&) {
}

// With its checksum mended, so that a mutation reaches the code behind it.
std::string mended(std::string_view bytes) try {
  dps::Safetensors file = dps::parse_safetensors(bytes);
  file.metadata["checksum"] = dps::checksum(file);
  return dps::serialize(file);
} catch (const std::exception&) {
  return std::string(bytes);
}

}  // namespace
}  // namespace dpsinter

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  dpsinter::set_log_level(dpsinter::LogLevel::error);
  dpsinter::exercise(dpsinter::mended({reinterpret_cast<const char*>(data), size}));
  return 0;
}

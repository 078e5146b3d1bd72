// The description in a .dp file, which is the part that we parse. HDF5 reads the rest.
#include <cstdint>
#include <map>

#include "core/log.h"
#include "formats/dpmodel/document.h"
#include "systems/io/hdf5_objects.h"

namespace dpsinter {
namespace {

struct Seed {
  std::string text;
  std::map<std::string, Array> arrays;
};

Seed read_seed(const std::string& path) {
  const hdf5::Group root(path, "/");
  Seed seed{root.text_attribute("json").value()};
  for (std::size_t at = 0; (at = seed.text.find("/variable_", at)) != std::string::npos; ++at) {
    const std::string name = seed.text.substr(at, 14);
    seed.arrays[name] = root.dataset(name).numbers();
  }
  return seed;
}

// The bytes choose digits to change. Any other change would mostly end in the JSON parser.
void exercise(std::string_view bytes) try {
  static const std::array<Seed, 3> seeds = {read_seed(DPSINTER_MODELS "/../dpa4c/charged/model.dp"),
                                            read_seed(DPSINTER_MODELS "/atten-hybrid/model.dp"),
                                            read_seed(DPSINTER_MODELS "/short-range/model.dp")};
  const Seed& seed = seeds[bytes.size() % seeds.size()];
  std::string text = seed.text;
  const std::string_view characters = "0123456789- ";
  const std::size_t hash = std::hash<std::string_view>()(bytes);
  for (std::size_t edit = 0; edit <= hash % 3; ++edit) {
    const std::size_t choice = hash >> (2 + 20 * edit);
    const std::size_t at = text.find_first_of(characters.substr(0, 10), choice % text.size());
    if (at != std::string::npos) text[at] = characters[choice / 7 % characters.size()];
  }
  const auto array = [&](const formats::Json& reference) {
    const auto found = seed.arrays.find(reference.get<std::string>());
    if (found == seed.arrays.end()) fail("there is no such array");
    return found->second;
  };
  auto tree = formats::with_json_errors("it", [&] { return formats::parse_json(text); });
  dpmodel::read_document({std::move(tree), array, text.size()});
} catch (const Error&) {
}

}  // namespace
}  // namespace dpsinter

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  dpsinter::set_log_level(dpsinter::LogLevel::error);
  dpsinter::exercise({reinterpret_cast<const char*>(data), size});
  return 0;
}

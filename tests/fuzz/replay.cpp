// Runs a fuzz target without libFuzzer: on each seed file, and on seeded mutations of it.
#include <cstdint>
#include <random>
#include <string>

#include "core/file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

void run(const std::string& bytes) {
  LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
}

}  // namespace

int main(int argc, char** argv) {
  std::mt19937 random(1);
  for (int index = 1; index < argc; ++index) {
    const std::string seed = dpsinter::read_file(argv[index], 1 << 24);
    run(seed);
    for (int round = 0; round < 50 && !seed.empty(); ++round) {
      run(seed.substr(0, random() % seed.size()));
      std::string corrupt = seed;
      for (int flip = 0; flip <= round % 3; ++flip) {
        corrupt[random() % corrupt.size()] = static_cast<char>(random());
      }
      run(corrupt);
    }
  }
  return argc > 1 ? 0 : 1;
}

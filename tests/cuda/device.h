// The device that these tests run on: the emulation, or with DPSINTER_TEST_ON_GPU a real GPU.
#pragma once

#include "engine/cuda/cuda_engine.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {

// What a test can see of the device, and do to it.
struct Watch {
  std::size_t bytes = 0;
  std::size_t most_bytes = 0;
  std::size_t allocations = 0;
  std::size_t uploaded_bytes = 0;
  std::size_t launches = 0;  // Of kernels, products and clearings.
  std::size_t waits = 0;
  std::size_t byte_limit = ~std::size_t{0};
  std::size_t bad_products = 0;  // How many of those to come leave out their last term.
  std::size_t bad_groups = 0;    // This is the same for products that come in groups.
};

// It refers to `watch`.
cuda::Placement watched_gpu(Watch& watch, std::size_t chunk_bytes = cuda::Placement().chunk_bytes);

inline bool is_emulated(const Evaluator& gpu) {
  return gpu.info().device.find("emulation") != std::string::npos;
}

bool is_covered(const Model& model);
std::vector<ModelSpec> covered_families();
// Model files, each beside a folder "reference" of DeePMD-kit's numbers.
std::vector<std::filesystem::path> fixture_models();

// Against the reference engine, in both precisions, with every output.
void expect_gpu_agrees(const Model& model, const std::vector<Frame>& frames, bool tables = true);

}  // namespace dpsinter::test

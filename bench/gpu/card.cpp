// Measures what the GPU can do at best: the bandwidth of a streaming kernel, and cuBLAS's rate.
// Usage: bench_card [SIDE], the side of the matrices.
#include "core/progress.h"
#include "core/random.h"
#include "engine/cuda/cuda_engine.h"
#include "engine/cuda/memory.h"

namespace dpsinter::cuda {
namespace {

template <typename Work>
double best_seconds(Pool& pool, Work work) {
  const char* marker = pool.next().zeros<char>(1);
  double best = HUGE_VAL;
  for (int trial = 0; trial < 6; ++trial) {
    download(pool.device, marker, 1);
    const Stopwatch clock;
    for (int repeat = 0; repeat < 4; ++repeat) work();
    download(pool.device, marker, 1);
    best = std::min(best, clock.seconds() / 4);
  }
  return best;
}

// On zeros a card draws less power, and runs faster than it would in use.
template <typename T>
Matrix<T> random_matrix(Pool& pool, Index side) {
  Random random({side});
  std::vector<T> values(std::size_t{side} * side);
  for (T& value : values) value = static_cast<T>(random.uniform());
  return {pool.next().copy_of(values), side, side, side};
}

template <typename T>
double matrix_rate(Device& device, Index side) {
  Pool pool(device);
  const Matrix<T> in = random_matrix<T>(pool, side);
  const Matrix<T> out = pool.matrix<T>(side, side);
  return 2 * std::pow(side, 3) / best_seconds(pool, [&] { multiply(device, in, in, out); });
}

// Adam's step reads four arrays and writes them, with little arithmetic.
double bandwidth(Device& device, Index side) {
  Pool pool(device);
  const auto array = [&] { return random_matrix<float>(pool, side).data; };
  const Adam<float> kernel{1, 0.1F, 0.001F, 1e-3F, 1e-8F, 0, 0, array(), array(), array(), array()};
  return 32.0 * side * side / best_seconds(pool, [&] { launch(device, side * side, kernel); });
}

}  // namespace
}  // namespace dpsinter::cuda

int main(int count, char** words) try {
  using namespace dpsinter::cuda;
  const auto side =
      static_cast<Index>(count > 1 ? std::clamp(std::stoi(words[1]), 1, 32768) : 8192);
  const Placement gpu = place_on_gpu();
  fmt::print("{}: {:.4g} GB/s; {:.4g} GFLOP/s in float32 and {:.4g} in float64\n", gpu.name,
             bandwidth(*gpu.device, side) / 1e9, matrix_rate<float>(*gpu.device, side) / 1e9,
             matrix_rate<double>(*gpu.device, side) / 1e9);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_card: %s\n", error.what());
  return 1;
}

// Our matrix product against three libraries', at the shapes of the standard model's fitting net.
#include <benchmark/benchmark.h>
#include <cblas.h>
#include <libxsmm.h>
#include <oneapi/dnnl/dnnl.h>

#include "engine/cpu/storage.h"

namespace dpsinter::cpu {
namespace {

struct Problem {
  explicit Problem(const benchmark::State& state)
      : rows(static_cast<int>(state.range(0))),
        depth(static_cast<int>(state.range(1))),
        columns(static_cast<int>(state.range(2))),
        a(rows_in(left, rows, depth)),
        c(rows_in(out, rows, columns)),
        lda(static_cast<int>(a.stride)),
        ldc(static_cast<int>(c.stride)),
        b(depth * columns, 0.5F) {}

  template <typename Multiply>
  void time(benchmark::State& state, Multiply multiply) {
    while (state.KeepRunning()) {
      multiply();
      benchmark::ClobberMemory();
    }
    state.counters["FLOP"] = {2.0 * rows * depth * columns,
                              benchmark::Counter::kIsIterationInvariantRate};
  }

  int rows, depth, columns;
  Buffer<float> left, out;
  Rows<float> a, c;
  int lda, ldc;
  Buffer<float> b;
};

void ours(benchmark::State& state) {
  Problem p(state);
  const Kernels<float>& kernels = *find_kernels<float>("");
  const PackedMatrix<float> b(kernels, p.depth, p.columns, [](auto, auto) { return 0.5; });
  p.time(state, [&] { kernels.multiply(b.product(p.a, p.c, p.rows)); });
}

void openblas(benchmark::State& state) {
  Problem p(state);
  p.time(state, [&] {
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p.rows, p.columns, p.depth, 1, p.a.data,
                p.lda, p.b.data(), p.columns, 0, p.c.data, p.ldc);
  });
}

void onednn(benchmark::State& state) {
  Problem p(state);
  p.time(state, [&] {
    dnnl_sgemm('N', 'N', p.rows, p.columns, p.depth, 1, p.a.data, p.lda, p.b.data(), p.columns, 0,
               p.c.data, p.ldc);
  });
}

// LIBXSMM is column-major, so it computes the transposed product.
void libxsmm(benchmark::State& state) {
  Problem p(state);
  const float alpha = 1;
  const float beta = 0;
  const int prefetch = LIBXSMM_PREFETCH_NONE;
  const auto kernel = libxsmm_smmdispatch(p.columns, p.rows, p.depth, &p.columns, &p.lda, &p.ldc,
                                          &alpha, &beta, nullptr, &prefetch);
  if (kernel == nullptr) return state.SkipWithError("LIBXSMM has no kernel for this shape");
  p.time(state, [&] { kernel(p.b.data(), p.a.data, p.c.data); });
}

// One batch: the first layer forward, the same backward, and a hidden layer.
void shapes(benchmark::internal::Benchmark* family) {
  family->Args({48, 1480, 240})->Args({48, 240, 1480})->Args({48, 240, 240});
}

BENCHMARK(ours)->Apply(shapes);
BENCHMARK(openblas)->Apply(shapes);
BENCHMARK(onednn)->Apply(shapes);
BENCHMARK(libxsmm)->Apply(shapes);

}  // namespace
}  // namespace dpsinter::cpu

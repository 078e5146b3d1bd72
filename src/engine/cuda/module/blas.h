// cuBLAS, loaded at run time. It is over 500 MB, so no wheel should link it and be given a copy.
// Some toolkits come without its headers, so its few functions are declared here.
#pragma once

#include <cuda_runtime_api.h>

#include "core/error.h"
#include "engine/cuda/device.h"

namespace dpsinter::cuda {

// On the current GPU. Its default mode never rounds float32 products to TF32.
class Blas {
 public:
  Blas();
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  void use(cudaStream_t stream);
  void multiply(const Product& product);
  // Before CUDA 12.4, cuBLAS has no call for a group, and the products go one by one.
  void multiply_group(std::span<const Product> products, const void* const* matrices);

 private:
  void* handle_ = nullptr;
};

}  // namespace dpsinter::cuda

// cuBLAS, loaded at run time. It is over 500 MB, so no wheel should link it and be given a copy.
#pragma once

#include <cublas_v2.h>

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

 private:
  cublasHandle_t handle_ = nullptr;
};

}  // namespace dpsinter::cuda

#include "engine/cuda/module/blas.h"

#include <dlfcn.h>

#include <cstdlib>

namespace dpsinter::cuda {
namespace {

struct Library {
  Library() {
    const std::string file = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
    const char* home = std::getenv("CUDA_HOME");
    for (const std::string& folder :
         {std::string(), home != nullptr ? home + std::string("/lib64/") : "",
          std::string(DPSINTER_CUDA_LIBRARIES "/"), std::string("/usr/local/cuda/lib64/")}) {
      if (handle == nullptr) handle = ::dlopen((folder + file).c_str(), RTLD_NOW | RTLD_LOCAL);
    }
    if (handle == nullptr)
      throw Error(file + " cannot be loaded; set CUDA_HOME to the CUDA toolkit's folder");
    find(create, "cublasCreate_v2");
    find(destroy, "cublasDestroy_v2");
    find(set_stream, "cublasSetStream_v2");
    find(sgemm, "cublasSgemm_v2");
    find(dgemm, "cublasDgemm_v2");
    find(describe, "cublasGetStatusString");
  }

  template <typename Function>
  void find(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(handle, name));
    if (function == nullptr) throw Error(std::string("cuBLAS has no ") + name);
  }

  void check(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      throw Error(std::string("cuBLAS failed: ") + describe(status));
  }

  void* handle = nullptr;
  decltype(&cublasCreate_v2) create = nullptr;
  decltype(&cublasDestroy_v2) destroy = nullptr;
  decltype(&cublasSetStream_v2) set_stream = nullptr;
  decltype(&cublasSgemm_v2) sgemm = nullptr;
  decltype(&cublasDgemm_v2) dgemm = nullptr;
  decltype(&cublasGetStatusString) describe = nullptr;
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

template <typename T, typename Gemm>
void multiply_with(Gemm gemm, cublasHandle_t handle, const Product& p) {
  const T one = 1;
  const T beta = p.adds ? 1 : 0;
  library().check(gemm(handle, p.transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N,
                       p.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, p.m, p.n, p.k, &one,
                       static_cast<const T*>(p.a), p.lda, static_cast<const T*>(p.b), p.ldb, &beta,
                       static_cast<T*>(p.c), p.ldc));
}

}  // namespace

Blas::Blas() { library().check(library().create(&handle_)); }

Blas::~Blas() { library().destroy(handle_); }

void Blas::use(cudaStream_t stream) { library().check(library().set_stream(handle_, stream)); }

void Blas::multiply(const Product& product) {
  if (product.wide) return multiply_with<double>(library().dgemm, handle_, product);
  multiply_with<float>(library().sgemm, handle_, product);
}

}  // namespace dpsinter::cuda

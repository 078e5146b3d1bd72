#include "engine/cuda/module/blas.h"

#include <dlfcn.h>

#include <cstdlib>

namespace dpsinter::cuda {
namespace {

constexpr int not_supported = 15;  // CUBLAS_STATUS_NOT_SUPPORTED

// A status is zero for success, and an operation is 1 to transpose.
template <typename T>
struct Products {
  int (*single)(void* handle, int operation_a, int operation_b, int m, int n, int k, const T* alpha,
                const void* a, int lda, const void* b, int ldb, const T* beta, void* c,
                int ldc) = nullptr;
  int (*group)(void* handle, const int* operation_a, const int* operation_b, const int* m,
               const int* n, const int* k, const T* alpha, const void* const* a, const int* lda,
               const void* const* b, const int* ldb, const T* beta, const void* const* c,
               const int* ldc, int groups, const int* group_sizes) = nullptr;
};

struct Library {
  Library() {
    const std::string file = "libcublas.so." + std::to_string(CUDART_VERSION / 1000);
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
    find(narrow.single, "cublasSgemm_v2");
    find(wide.single, "cublasDgemm_v2");
    find(narrow.group, "cublasSgemmGroupedBatched", /*required=*/false);
    find(wide.group, "cublasDgemmGroupedBatched", /*required=*/false);
    find(describe, "cublasGetStatusString");
  }

  template <typename Function>
  void find(Function& function, const char* name, bool required = true) {
    function = reinterpret_cast<Function>(::dlsym(handle, name));
    if (function == nullptr && required) throw Error(std::string("cuBLAS has no ") + name);
  }

  void check(int status) const {
    if (status != 0) throw Error(std::string("cuBLAS failed: ") + describe(status));
  }

  void* handle = nullptr;
  int (*create)(void** handle) = nullptr;
  int (*destroy)(void* handle) = nullptr;
  int (*set_stream)(void* handle, cudaStream_t stream) = nullptr;
  const char* (*describe)(int status) = nullptr;
  Products<float> narrow;
  Products<double> wide;
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

template <typename T>
void multiply_with(const Products<T>& calls, void* handle, const Product& p) {
  const T one = 1;
  const T beta = p.adds ? 1 : 0;
  library().check(calls.single(handle, p.transpose_a, p.transpose_b, p.m, p.n, p.k, &one, p.a,
                               p.lda, p.b, p.ldb, &beta, p.c, p.ldc));
}

// In cuBLAS's terms, each product is a group of one.
template <typename T>
void multiply_group_with(const Products<T>& calls, void* handle, std::span<const Product> products,
                         const void* const* matrices) {
  const auto one_by_one = [&] {
    for (const Product& product : products) multiply_with(calls, handle, product);
  };
  if (calls.group == nullptr) return one_by_one();
  const std::size_t size = products.size();
  const auto column = [&](auto member) {
    std::vector<int> values(size);
    for (std::size_t i = 0; i < size; ++i) values[i] = products[i].*member;
    return values;
  };
  const std::vector<int> adds = column(&Product::adds);
  const std::vector<T> alpha(size, 1);
  const std::vector<T> beta(adds.begin(), adds.end());
  const int status = calls.group(
      handle, column(&Product::transpose_a).data(), column(&Product::transpose_b).data(),
      column(&Product::m).data(), column(&Product::n).data(), column(&Product::k).data(),
      alpha.data(), matrices, column(&Product::lda).data(), matrices + size,
      column(&Product::ldb).data(), beta.data(), matrices + 2 * size, column(&Product::ldc).data(),
      static_cast<int>(size), std::vector<int>(size, 1).data());
  if (status == not_supported) return one_by_one();
  library().check(status);
}

}  // namespace

Blas::Blas() { library().check(library().create(&handle_)); }

Blas::~Blas() { library().destroy(handle_); }

void Blas::use(cudaStream_t stream) { library().check(library().set_stream(handle_, stream)); }

void Blas::multiply(const Product& product) {
  if (product.wide) return multiply_with(library().wide, handle_, product);
  multiply_with(library().narrow, handle_, product);
}

void Blas::multiply_group(std::span<const Product> products, const void* const* matrices) {
  if (products.front().wide)
    return multiply_group_with(library().wide, handle_, products, matrices);
  multiply_group_with(library().narrow, handle_, products, matrices);
}

}  // namespace dpsinter::cuda

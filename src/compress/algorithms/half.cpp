// Stores the hidden fitting layers' matrices in 16 bits.
#include <algorithm>

#include "compress/algorithms/configured.h"
#include "compress/channels.h"

namespace dpsinter {
namespace {

class Half final : public Configured {
 public:
  explicit Half(Section& config)
      : dtype_(config.choice({"dtype"}, {"float16", "bfloat16"}, "float16") == "float16"
                   ? DType::float16
                   : DType::bfloat16) {}

  Model apply(Model model, const AlgorithmContext& /*context*/) const override {
    for_each_hidden_matrix(model, [&](const HiddenMatrix& matrix) {
      if (matrix.array.dtype < DType::float32) return;
      merge_twins(matrix.array, matrix.twins);
      matrix.array.cast(dtype_);
      if (std::ranges::any_of(matrix.array.values, [](double value) { return std::isinf(value); }))
        fail("{} holds a value too large for float16; use bfloat16", matrix.name);
    });
    return model;
  }

  // Training widens them.
  Model convert(Model model, const train::State* /*checkpoint*/,
                const AlgorithmContext& context) const override {
    return apply(std::move(model), context);
  }

 private:
  DType dtype_;
};

}  // namespace

std::unique_ptr<Configured> make_half(Section& config) { return std::make_unique<Half>(config); }

}  // namespace dpsinter

#include "compress/algorithms/cast.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"

namespace dpsinter {
namespace {

class Cast final : public Algorithm {
 public:
  explicit Cast(DType precision) : precision_(precision) {
    if (precision < DType::float32) fail("cast: the precision must be float32 or float64");
  }

  Step step() const override {
    return {"cast", fmt::format(R"({{"precision":"{}"}})", name_of(precision_))};
  }

  Model apply(Model model, const AlgorithmContext& /*context*/) const override {
    for_each_array(model, [&](const std::string& name, Role role, Array& array) {
      if (role == Role::exact || (precision_ == DType::float32 && array.dtype < precision_)) return;
      array.cast(precision_);
      if (std::ranges::any_of(array.values, [](double value) { return std::isinf(value); })) {
        fail("{} holds a value too large for {}", name, name_of(precision_));
      }
    });
    return model;
  }

 private:
  DType precision_;
};

}  // namespace

std::unique_ptr<Algorithm> make_cast(DType precision) { return std::make_unique<Cast>(precision); }

}  // namespace dpsinter

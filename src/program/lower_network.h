// Networks and splines as operations on matrices that have one row for each input.
#pragma once

#include "model/spline.h"
#include "program/builder.h"

namespace dpsinter::program {

class LoweredNetwork {
 public:
  // `name` is that of for_each_array(). Products before `first_narrow` always stay float32.
  LoweredNetwork(Builder& builder, const Network& network, const std::string& name,
                 std::size_t first_narrow);

  struct Pass {
    Value output;
    std::vector<Value> slopes;  // Of each layer's outputs by its sums. Empty where they are 1.
  };

  Pass forward(Value input) const;
  // How the output changes with the input, to first order.
  Value tangent(const Pass& pass, Value change) const;
  // From a gradient by the output to that by the input.
  Value backward(const Pass& pass, Value by_output) const;

 private:
  struct Matrix {
    Value weights;
    std::string name;
  };
  struct Stage {
    std::vector<Matrix> matrices;  // A factor, and then its weight.
    Value bias;
    Value timestep;
    Activation activation;
    bool residual;
  };

  std::vector<Stage> stages_;
};

// Of a column of points.
Curve lower_spline(const Spline& spline, Value x);

}  // namespace dpsinter::program

// A network over many rows, through the four passes of docs/developers/maths.md.
#pragma once

#include "train/cpu/weight_gradient.h"
#include "train/layout.h"

namespace dpsinter::train {

// One layer's current weights.
template <typename T>
struct LoadedLayer {
  // `weights` is in the order of `layout`, with a vector's worth to spare at its end.
  void load(const Kernels<T>& kernels, const Layer& source, const Layout& layout, T* weights);

  const Layer* layer = nullptr;
  cpu::PackedMatrix<T> matrix;
  cpu::PackedMatrix<T> transposed;
  cpu::PackedMatrix<T> factor;
  cpu::PackedMatrix<T> factor_transposed;
  Buffer<T> bias;
  Buffer<T> step;  // Ones if it has no timestep.
  std::size_t weight_at = 0;
  std::size_t factor_at = 0;
  std::size_t bias_at = 0;
  std::size_t step_at = 0;
  bool trains = false;
  bool factor_trains = false;
};

template <typename T>
struct LoadedNet {
  void load(const Kernels<T>& kernels, const Network& network, const Layout& layout, T* weights) {
    layers.resize(network.layers.size());
    for (std::size_t index = 0; index < layers.size(); ++index)
      layers[index].load(kernels, network.layers[index], layout, weights);
  }

  std::vector<LoadedLayer<T>> layers;
  bool rounds = true;
  bool narrow_gradient = false;  // As in LearnerOptions.
};

// A quantity in all four passes: its value and the energy's gradient by it, and how both change
// along the direction of motion.
template <typename T>
struct Signal {
  Matrix<T> value;
  Matrix<T> by;
  Matrix<T> tangent;
  Matrix<T> by_tangent;
};

// The same four, wherever they are.
template <typename T>
using Parts = std::array<const Matrix<T>*, 4>;

template <typename T>
Parts<T> parts_of(const Signal<T>& signal) {
  return {&signal.value, &signal.by, &signal.tangent, &signal.by_tangent};
}

template <typename T>
class NetPass {
 public:
  // With `keeps_sums`, it serves sum_of().
  explicit NetPass(const Kernels<T>& kernels, bool keeps_sums = false)
      : multiplier_(kernels), keeps_sums_(keeps_sums) {}

  // Sizes the input and the output. The caller sets the input's value and tangent, and the output's
  // other two. All four start as zeros, but for the first `filled` rows of the input.
  void begin(const LoadedNet<T>& net, std::size_t rows, std::size_t filled = 0);
  Signal<T>& input() { return stages_.front().input; }
  Signal<T>& output() { return stages_[net_->layers.size()].input; }

  // forward() comes first, and add_gradient() last.
  void forward();
  void backward();
  void tangent();
  // Adds the gradient of Σ (by_tangent · value + by · tangent) over the output.
  void add_gradient(T* gradient, bool to_input);
  // Does the same, but appends the gradients of the weight matrices to `terms`, which refer to the
  // pass.
  void add_gradient(T* gradient, bool to_input, std::vector<const WeightTerm<T>*>& terms);

  // After all four: a layer's input, or its sum without the bias.
  Parts<T> input_of(std::size_t layer) const { return parts_of(stages_[layer].input); }
  Parts<T> sum_of(std::size_t layer) const {
    const Stage& stage = stages_[layer];
    return {&stage.sum, &stage.by_sum, &stage.sum_tangent, &stage.by_sum_tangent};
  }

 private:
  struct Stage {
    Signal<T> input;
    Matrix<T> active, slope, curvature;  // The activation of the layer's sum, and its derivatives.
    Matrix<T> sum, sum_tangent, by_sum, by_sum_tangent;
    Signal<T> between;  // A factor and the weight.
    WeightTerm<T> weight_term, factor_term;
  };

  void apply(const cpu::PackedMatrix<T>& matrix, const Matrix<T>& from, Matrix<T>& to,
             std::size_t columns) const;
  // One part of the layer's input into `sum`, and the way back.
  void times_weights(std::size_t index, Matrix<T> Signal<T>::*part, Matrix<T>& sum);
  void times_transposed(std::size_t index, const Matrix<T>& sum, Matrix<T> Signal<T>::*part,
                        bool to_input = true);
  void add_vector_gradients(std::size_t index, T* gradient);

  Multiplier<T> multiplier_;
  bool keeps_sums_;
  const LoadedNet<T>* net_ = nullptr;
  std::size_t rows_ = 0;
  std::vector<Stage> stages_;
  typename WeightBand<T>::Scratch scratch_;
};

}  // namespace dpsinter::train

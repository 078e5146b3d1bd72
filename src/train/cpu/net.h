// A network over many rows, through the four passes of docs/maths.md.
#pragma once

#include "train/cpu/layout.h"
#include "train/cpu/matrix.h"

namespace dpsinter::train {

// One layer's current weights.
template <typename T>
struct LoadedLayer {
  // `weights` is in the order of `layout`, with a vector's worth to spare at its end.
  void load(const Kernels<T>& kernels, const Layer& source, const Layout& layout, T* weights);

  const Layer* layer = nullptr;
  cpu::PackedMatrix<T> matrix;
  cpu::PackedMatrix<T> transposed;
  Buffer<T> bias;
  Buffer<T> step;  // Ones if it has no timestep.
  std::size_t weight_at = 0;
  std::size_t bias_at = 0;
  std::size_t step_at = 0;
  bool trains = false;
};

template <typename T>
struct LoadedNet {
  void load(const Kernels<T>& kernels, const Network& network, const Layout& layout, T* weights) {
    layers.resize(network.layers.size());
    for (std::size_t index = 0; index < layers.size(); ++index)
      layers[index].load(kernels, network.layers[index], layout, weights);
  }

  std::vector<LoadedLayer<T>> layers;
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

template <typename T>
class NetPass {
 public:
  explicit NetPass(const Kernels<T>& kernels) : multiplier_(kernels) {}

  // Sizes the input and the output. The caller sets the input's value and tangent, and the output's
  // other two. All four start as zeros.
  void begin(const LoadedNet<T>& net, std::size_t rows);
  Signal<T>& input() { return stages_.front().input; }
  Signal<T>& output() { return stages_[net_->layers.size()].input; }

  // forward() comes first, and add_gradient() last.
  void forward();
  void backward();
  void tangent();
  // Adds the gradient of Σ (by_tangent · value + by · tangent) over the output.
  void add_gradient(T* gradient, bool to_input);

 private:
  struct Stage {
    Signal<T> input;
    Matrix<T> active, slope, curvature;  // The activation of the layer's sum, and its derivatives.
    Matrix<T> sum_tangent;
    Matrix<T> by_sum;
  };

  void apply(const cpu::PackedMatrix<T>& matrix, const Matrix<T>& from, Matrix<T>& to,
             std::size_t columns) const;
  void add_vector_gradients(std::size_t index, T* gradient);

  Multiplier<T> multiplier_;
  const LoadedNet<T>* net_ = nullptr;
  std::size_t rows_ = 0;
  std::vector<Stage> stages_;
  Matrix<T> by_sum_tangent_;
};

}  // namespace dpsinter::train

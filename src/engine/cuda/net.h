// A network over many rows, through the four passes of docs/developers/maths.md.
#pragma once

#include "engine/cuda/weights.h"
#include "model/network.h"

namespace dpsinter::cuda {

// About how many numbers the passes hold for each row.
std::size_t numbers_per_row(const Network& network, bool trains);

// Adds each column's sum to `sums`, unless that is null.
template <typename T>
void add_columns(Device& device, Matrix<T> from, T* sums) {
  const SumColumns<T> kernel{from, sums};
  if (sums != nullptr) launch(device, kernel.count(), kernel);
}

// Copies `row` to each row of `out`.
template <typename T>
void fill_rows(Device& device, const T* row, Matrix<T> out) {
  launch(device, out.size(), FillColumns<T>{row, out});
}

// Its matrices last until the pool is reset. forward() comes first, and add_gradient() last.
template <typename T>
class NetPass {
 public:
  struct Options {
    bool rounds = true;
    bool last_bias = true;
  };

  NetPass(Pool& pool, Weights<T>& weights, const Network& network, Options options = {})
      : pool_(&pool), weights_(&weights), network_(&network), options_(options) {}

  // Each takes a matrix at one end of the net, and returns that at the other.
  Matrix<T> forward(Matrix<T> input);
  Matrix<T> tangent(Matrix<T> input);
  Matrix<T> backward(Matrix<T> by_output);
  // Adds the gradient of Σ (by_output · value + backward's · tangent) over the output. Without
  // `to_input` the result is empty.
  Matrix<T> add_gradient(Matrix<T> by_output, bool to_input);

 private:
  // A layer in one pass. Going back, each is the gradient by that quantity.
  struct Stage {
    Matrix<T> input, between, sum, output;
  };

  Matrix<T> matrix_of(const Array& array, T* values) const;
  Neurons<T> neurons(std::size_t index) const;
  Matrix<T> go_forward(Matrix<T> input, std::vector<Stage>& stages);
  Stage go_back(std::size_t index, Matrix<T> by_output, bool last_pass, bool to_input);
  void add_product(const Array& weight, Matrix<T> left, Matrix<T> right) const;

  Pool* pool_;
  Weights<T>* weights_;
  const Network* network_;
  Options options_;
  std::vector<Stage> values_, tangents_, by_;
};

}  // namespace dpsinter::cuda

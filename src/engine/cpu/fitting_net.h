// A fitting net, forward and backward over a batch of atoms.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/cpu/packed_layer.h"
#include "engine/cpu/packed_weights.h"

namespace dpsinter::cpu {

template <typename T>
class FittingNet {
 public:
  // What one thread keeps between the two passes.
  struct Work {
    std::vector<Buffer<T>> outputs;
    std::vector<Buffer<T>> slopes;
    Buffer<T> between;  // The two matrices of a factored layer, or the last one and its bias.
  };

  // The network's input i is column `column_of[i]` of a row. Inputs that are equal by symmetry
  // share a column, and their weights are added.
  FittingNet(const Kernels<T>& kernels, const Network& network,
             std::span<const std::size_t> column_of);

  // The outputs are [row][output], and their number gives the number of rows.
  void forward(Rows<T> input, std::span<double> outputs, Work& work) const;
  // Takes the gradient by the outputs of the last forward(), and sets the gradient by its input.
  void backward(std::span<const double> grad_outputs, Rows<T> grad_input, Work& work) const;

  // The multiply-adds that both passes take for one atom, counted as two operations each.
  double operations() const;
  std::size_t bytes() const;  // Of the packed matrices.

 private:
  struct Hidden : LayerTail<T> {
    std::vector<PackedWeights<T>> matrices;  // One, or a factor and then the weight.
    std::optional<Rounding> rounding;
  };

  Rows<T> rows_of(std::vector<Buffer<T>>& buffers, std::size_t layer, std::size_t rows) const;

  void pack_last_layer(const Array& weight);
  void last_forward(Rows<T> input, std::span<double> outputs, Work& work) const;
  void last_backward(std::span<const double> grad_outputs, Rows<T> grad_input, Work& work) const;

  const Kernels<T>* kernels_;
  std::vector<Hidden> hidden_;
  // If the first layer is residual: the column that each of its outputs adds.
  std::vector<std::size_t> skip_columns_;
  // A last layer of one output is a padded row, and is summed in float64. A wider one is a matrix.
  std::size_t last_inputs_;
  Buffer<double> last_weights_;
  Buffer<T> narrow_last_weights_;
  std::optional<PackedWeights<T>> last_matrix_;
  std::vector<double> last_bias_;
};

}  // namespace dpsinter::cpu

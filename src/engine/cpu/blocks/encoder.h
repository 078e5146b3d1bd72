// An encoder turns the edges of each centre into its features T. The features of one centre are
// four rows of the block's channels: a scalar part, and then the x, y and z parts of a vector.
#pragma once

#include <memory>
#include <vector>

#include "engine/cpu/force_sums.h"
#include "engine/cpu/kernels.h"
#include "model/model.h"
#include "systems/edge_batch.h"

namespace dpsinter::cpu {

// An encoder pass belongs to one thread, and keeps what the way back needs.
template <typename T>
class EncoderPass {
 public:
  virtual ~EncoderPass() = default;

  // The centres all have `type`. `features` has room for a whole number of tiles of centres, and
  // the pass leaves zeros in the lanes past the block's channels.
  virtual void forward(std::size_t type, const EdgeBatch<T>& edges, Rows<T> features) = 0;
  // Takes the energy's gradient by the features of the last forward(), and adds the forces.
  virtual void backward(const EdgeBatch<T>& edges, Rows<T> grad_features, ForceSums& sums) = 0;
};

// An encoder holds what the threads share.
template <typename T>
class Encoder {
 public:
  virtual ~Encoder() = default;

  // Takes the types of the next frames, in rising order. It builds whatever they need and is not
  // yet built, so unused elements cost nothing.
  virtual void prepare(const std::vector<std::size_t>& types, int threads) = 0;
  virtual std::unique_ptr<EncoderPass<T>> make_pass() const = 0;
  // Returns the most centres that a pass takes at once.
  virtual std::size_t batch() const { return batch_rows; }
};

template <typename T>
struct EncoderContext {
  const Kernels<T>& kernels;
  const Model& model;
  bool tables;
};

}  // namespace dpsinter::cpu

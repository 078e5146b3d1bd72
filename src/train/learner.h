// A model under training on some device: its weights, their gradient and the optimiser's moments.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "engine/engines.h"
#include "train/batch.h"
#include "train/communicator.h"

namespace dpsinter::train {

// What is kept for each trained array.
enum class Slot { weight, gradient, first_moment, second_moment };

// One step of Adam, which is number `count` from 1.
struct AdamStep {
  double rate;
  double beta1;
  double beta2;
  std::size_t count;
  double max_norm = 0;  // If positive, a longer gradient is scaled down to this length.
  double weight_decay = 0;
  // If so, this is PyTorch's AdamW: the decay shrinks the weights, and is no part of the gradient.
  bool decoupled = false;
};

// One quantity of the last batch, for some centres of one type.
struct Trace {
  // A block's T, with a row for each component, or a fitting layer's input, or its sum.
  enum class Place { moments, input, sum };
  struct Source {
    std::size_t frame;
    std::size_t atom;
  };

  Place place;
  std::size_t index;  // Of the block or the layer.
  std::size_t type;
  std::size_t columns;
  std::vector<Source> rows;
  // Each [row][column]: its value, the energy's gradient by it, and how the two change along the
  // sensitivities.
  std::vector<double> value, by, tangent, by_tangent;
};

class Learner {
 public:
  virtual ~Learner() = default;

  // Energies, forces and virials, or else values, which last until the next call. They need not be
  // finite.
  virtual std::span<const Result> predict(const Batch& batch) = 0;
  // After predict(), with one entry for each frame: sets the gradient.
  virtual void backpropagate(std::span<const Sensitivity> by_frame) = 0;
  // Moves the weights by the mean of all ranks' gradients.
  virtual void update(const AdamStep& step, Communicator& ranks) = 0;
  // After backpropagate(), for a learner that `traces`. It visits the places that `wanted` accepts.
  virtual void trace(const std::function<bool(Trace::Place, std::size_t)>& wanted,
                     const std::function<void(const Trace&)>& visit) const = 0;
  // Whether layers round their outputs where the model says so. At first they do.
  virtual void round_activations(bool on) = 0;

  // The arrays that train, by the names of for_each_array(). Of tied arrays only the first is here.
  virtual std::vector<std::string> names() const = 0;
  virtual Array read(Slot slot, const std::string& name) const = 0;
  virtual void write(Slot slot, const std::string& name, std::span<const double> values) = 0;
  // These serve an optimiser on the host. By default they go through read() and write(). Each
  // weight becomes `kept` times itself, plus its change.
  virtual void copy_gradient(const std::string& name, std::span<float> out) const;
  virtual void change_weights(const std::string& name, double kept, std::span<const float> change);

  virtual Model model() const = 0;
  virtual EngineInfo info() const = 0;
};

struct LearnerOptions {
  DType precision = DType::float32;
  int threads = 1;
  std::string instruction_set;  // Empty for the best.
  // By an array's name. A block with tables never trains.
  std::function<bool(const std::string&)> trains = [](const std::string&) { return true; };
  bool traces = false;
  // This allows bfloat16 for the products that give the gradient of the fitting nets' matrices.
  bool narrow_gradient = false;
};

// Whether tables or a projection depend on the block's embeddings, which then cannot change.
bool is_tabulated(const Block& block);

// `model` must be valid. The arrays that train are rounded to the precision.
std::unique_ptr<Learner> make_cpu_learner(Model model, const LearnerOptions& options);

}  // namespace dpsinter::train

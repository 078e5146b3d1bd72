// The frames from which algorithms learn what matters in a model.
#pragma once

#include <memory>

#include "measure/sampling.h"
#include "train/hooks.h"

namespace dpsinter {

class Spreads;

// The quantities to measure: T, the hidden layers' sums, the first layer's inputs, and the inputs
// of later layers.
struct Places {
  bool moments = false;
  bool sums = false;
  bool descriptor = false;
  bool neurons = false;

  bool operator==(const Places&) const = default;
};

class Calibration {
 public:
  // A model that stands alone must keep lone pairs apart. One with a guard leaves those to its
  // original, but must stay right up to the edge of the guard's region.
  enum class Use { alone, guarded };

  // It refers to `systems`, which have the types of the models to come. A null teacher leaves them
  // their own labels.
  Calibration(const std::vector<System>& systems, std::shared_ptr<train::LabelSource> teacher,
              int threads, const System& squeezed = {}, Use use = Use::alone);
  Calibration(const Calibration&) = delete;
  Calibration& operator=(const Calibration&) = delete;
  ~Calibration();

  const std::vector<System>& systems() const { return *systems_; }
  train::LabelSource* teacher() const { return teacher_.get(); }
  // A few thousand atoms, with every element that there is, and the teacher's labels.
  const System& sample();

  // Over the sample, rattled and strained copies of it, squeezed frames and dimers. It lasts until
  // the next call. Fails unless the frames have every element of the model.
  const Spreads& spreads(const Model& model, const Places& places);

 private:
  const std::vector<System>* systems_;
  std::shared_ptr<train::LabelSource> teacher_;
  int threads_;
  Use use_;
  System sample_;
  std::vector<Frame> squeezed_;
  bool labelled_ = false;
  std::vector<System> unusual_;  // The copies, and then the dimers.
  Model measured_;
  Places places_;
  std::unique_ptr<Spreads> spreads_;
};

// Fails unless the systems have an atom of each of the model's types.
void require_every_element(const Model& model, const std::vector<System>& systems);

std::string element_name(const Model& model, std::size_t type);

}  // namespace dpsinter

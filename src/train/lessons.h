// Batches for a model that learns from a teacher.
//
// Ordinary frames seldom show the barriers that keep atoms apart, and a student that has not seen
// those can lower them. So a teacher also labels squeezed frames and dimers, and every batch draws
// on them.
#pragma once

#include "measure/sampling.h"
#include "train/hooks.h"

namespace dpsinter::train {

// Returns how many atoms of squeezed or sampled frames a run of this many steps gets.
std::size_t extra_atoms_for(std::size_t steps);

// The teacher drives the dynamics, and the result refers to it. Only the student's types are used.
Sampling sampling_with(LabelSource& teacher, const Model& student, const Systems& systems,
                       const std::vector<double>& temperatures);

// A batch depends only on these numbers, so a restart draws the same ones with no saved state.
struct BatchKey {
  std::uint64_t seed;
  std::size_t step;
  int rank;
};

class Lessons {
 public:
  // It refers to `data`, which has its labels already. The teacher labels `squeezed`, and dimers
  // out to the student's cutoff. With a null teacher, batches hold only the data.
  Lessons(const Systems& data, const Model& student, LabelSource* teacher, System squeezed);
  // Batches point into it.
  Lessons(const Lessons&) = delete;
  Lessons& operator=(const Lessons&) = delete;

  const Systems& data() const { return *data_; }

  // Returns a batch of about a hundred atoms, for which every frame of the data is equally likely.
  Batch draw(const BatchKey& key) const;
  // Takes a batch of the data that was drawn in some other way. Squeezed frames take the place of
  // some of its frames, and dimers are added.
  Batch mix(Batch batch, const BatchKey& key) const;

 private:
  Example perhaps_squeezed(const Example& example, Random& random) const;
  void add_dimers(Batch& batch, Random& random) const;
  void set_weights(Batch& batch) const;

  const Systems* data_;
  Batch frames_;  // This lists every frame of the data.
  System squeezed_;
  System dimers_;
  double large_square_force_;  // A frame with this mean square force counts half, in (eV/Å)².
};

}  // namespace dpsinter::train

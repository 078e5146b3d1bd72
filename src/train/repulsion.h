// The repulsion term of the loss.
//
// Labelled frames say nothing about two atoms that are closer than any in the data, and there a
// model is as likely to attract them as to repel them. A run that gets that far collapses. So some
// batches gain a frame in which a few pairs are pushed that close, and the loss asks only that
// those repel each other. The same frame stretches a few covalent bonds further than the data does,
// and those must pull back. docs/developers/maths.md has the formula.
#pragma once

#include "train/data_set.h"
#include "train/lessons.h"
#include "train/pair_ranges.h"

namespace dpsinter::train {

class Repulsion {
 public:
  // Reads every frame. The data has the model's types.
  Repulsion(const DataSet& data, const Model& model);

  // Returns the batch, at some steps with one more frame at its end.
  Batch extend(Batch batch, const BatchKey& key) const;

 private:
  class Squeezer;

  double least(std::size_t first, std::size_t second) const {
    return ranges_.shortest[first * ntypes_ + second];
  }

  std::size_t ntypes_;
  PairRanges ranges_;
  std::vector<bool> repels_;  // These say which pairs of types are pushed together,
  std::vector<bool> bonded_;  // and these say which are pulled apart.
  double force_ = 0;          // This is the RMS of the components of the forces, in eV/Å.
};

// Returns a loss that adds the repulsion term for the frames that Repulsion::extend() appended, and
// leaves the others to `inner`.
std::shared_ptr<const Loss> with_repulsion(std::shared_ptr<const Loss> inner,
                                           LossSettings::Prefactor prefactor);

}  // namespace dpsinter::train

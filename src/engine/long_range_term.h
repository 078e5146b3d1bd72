// The long-range part of a DPLR model's energy, outside LAMMPS. docs/developers/maths.md has the
// formulas.
#pragma once

#include "engine/engines.h"

namespace dpsinter {

class LongRangeTerm {
 public:
  LongRangeTerm(LongRange part, const EngineOptions& options);

  // Adds to the atomic energies, the forces and the virial. A Wannier centre's energy goes to its
  // atom.
  void add_to(const Frame& frame, Result& result);
  // Leaves each label that the frame has with its short-range part alone.
  void subtract_from_labels(Frame& frame);

 private:
  LongRange part_;
  std::unique_ptr<Evaluator> centres_;
  Result dipoles_;
  bool warned_of_charge_ = false;
};

// The model must have a long-range part.
std::unique_ptr<Evaluator> make_long_range_engine(std::shared_ptr<const Model> model,
                                                  const EngineOptions& options);

}  // namespace dpsinter

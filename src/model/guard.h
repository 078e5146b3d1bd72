// A guard lets a reduced model hand an atom over to its original, wherever the atom's surroundings
// are unlike those that the reduction was shown.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/array.h"

namespace dpsinter {

struct Model;

// An atom's novelty is |D · axes - centre|², plus the terms of model/novelty.h for each close pair
// and each parameter. D is the reduced model's descriptor.
struct Guard {
  // A region holds the familiar surroundings of one type of centre.
  struct Region {
    // These are [descriptor, directions] and [directions]. They are empty for a type that the
    // frames lacked, whose atoms always run on the original.
    Array axes;
    Array centre;
    // These give the range of each normalised fparam, and then of each normalised aparam.
    Array low;
    Array high;

    bool known() const { return !axes.empty(); }
    bool operator==(const Region&) const = default;
  };

  std::vector<Region> regions;
  // A neighbour that is nearer than closest[centre type, neighbour type], in Å, adds to the
  // novelty.
  Array closest;
  // The original has the same types, cutoffs, `sel` and parameters, and no guard of its own.
  std::shared_ptr<const Model> original;

  bool operator==(const Guard& other) const;
};

// Visits the guard's own arrays under their names in a file, the empty ones too.
void for_each_array(Guard& guard, const std::function<void(const std::string&, Array&)>& visit);

// The model must have a guard. Fails unless that and the original fit it.
void validate_guard(const Model& model);

// Applies `change` to the model, and to its original if it has a guard.
Model with_original_changed(Model model, const std::function<Model(Model)>& change);

// Returns whether the model has a guard and is its own original, as a student is. Such a guard only
// reports novel atoms.
bool only_watches(const Model& model);

// Returns whether channels, neurons or ranks were removed, so that the model needs a guard to be
// right in all conditions.
bool is_reduced(const Model& model);

// Fails if the model has a guard. This is for work that has no way to ask for a part.
void refuse_guard(const Model& model, std::string_view work);

// Returns the original with the model's long-range part, or the model itself if it has no guard.
Model original_of(const Model& model);

// This is the same, but the Wannier model of a long-range part becomes its original too.
Model without_guards(const Model& model);

// This is for work that cannot keep a guard. `part` is "reduced" or "original", and may be empty
// for a model that has no guard. The reduced part loses the elements that it was never shown.
// `work` names the work in the error, as in "training".
Model take_part(Model model, std::string_view part, std::string_view work);

}  // namespace dpsinter

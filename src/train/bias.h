// The constant energy of each type, and fitting it to labels.
#pragma once

#include <span>

#include "model/model.h"
#include "train/data_system.h"

namespace dpsinter::train {

// By type, wherever the model keeps it.
std::vector<double> energy_bias(const Model& model);
// An excluded type keeps the bias that it has.
void set_energy_bias(Model& model, std::span<const double> bias);

// Moves the constant of each fitting net's last layer into the float64 bias. No result changes.
void widen_bias(Model& model);

struct BiasFit {
  // From the model's errors, or with `from_labels` from the labels alone, as if the nets gave 0.
  bool from_labels = false;
  double rcond = 0;
  std::vector<std::size_t> fixed_types;  // These keep their bias.
  int threads = 1;
  std::vector<double> weights;  // Of each frame. Empty for equal ones.
};

// By least squares. Of all equally good solutions it takes the smallest change, or with
// `from_labels` the smallest bias. Types that are not in the frames keep theirs. Returns false,
// and changes nothing, if no frame has an energy.
bool fit_energy_bias(Model& model, const Sample& frames, const BiasFit& fit);

}  // namespace dpsinter::train

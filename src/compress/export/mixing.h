// Choosing which of a model's matrix products can be float16.
#pragma once

#include <map>

#include "compress/export/trial_frames.h"
#include "program/narrow.h"

namespace dpsinter {

struct Mixing {
  std::vector<program::Product> products;
  std::set<std::string> narrow;             // Their names.
  std::map<std::string, std::string> wide;  // The other names, each with the reason.
};

// Keeps in float32 what would overflow or underflow, and then what costs most accuracy, until the
// errors on the tuning frames are within 2.5 meV/Å and 0.5 meV per atom.
Mixing choose_mixing(const Model& model, const TrialFrames& trial);

// Rounds the weights of the narrow products, and drops the tables that this outdates.
Model with_narrow_weights(Model model, const std::set<std::string>& narrow);

// Of a model whose weights are rounded.
program::Program mixed_program(const Model& model, const Mixing& mixing);

}  // namespace dpsinter

// Fitting a trained model to an input file that goes on training it.
#pragma once

#include <functional>

#include "model/model.h"
#include "train/settings.h"

namespace dpsinter::train {

// The model with the input's types, in their order. Its tables are kept.
Model with_type_map(Model model, const std::vector<std::string>& names);

// Makes the model exclude the pairs and atoms that the input excludes. If the input `describes` the
// model, its descriptors' lists count too, and the model excludes nothing else where it can.
void impose_exclusions(const Settings& settings, bool describes, Model& model);

// Gives the model the table of `use_srtab`, in place of any that it has.
void impose_short_range(const ShortRangeSettings& settings, Model& model);

// Gives the model the input's `rcut`, `rcut_smth` and `env_protection`, if nothing in it but the
// one descriptor depends on them.
void impose_cutoffs(const ModelSettings& settings, Model& model);

// Gives isolated atoms the energies of `atom_ener`, and returns the types that have one there.
std::vector<std::size_t> impose_atom_energies(const FittingSettings& settings, Model& model);

// Whether the input's `trainable` flags let an array train, by its name.
std::function<bool(const std::string&)> trainable_arrays(const ModelSettings& settings,
                                                         const Model& model);

}  // namespace dpsinter::train

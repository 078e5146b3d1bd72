#include "member.h"

#include <algorithm>

#include "atom.h"
#include "failure.h"
#include "update.h"

namespace dpsinter_lammps {

Member::Member(LAMMPS_NS::LAMMPS* lmp, std::string path, const Settings& settings)
    : lmp_(lmp), path_(std::move(path)) {
  const dpsinter_options options = {
      .size = sizeof options,
      .engine = settings.engine.c_str(),
      .precision = settings.precision.c_str(),
      .threads = settings.threads,
      .fallback_threads = 1,
      .warn = [](const char* message,
                 void* data) { warn(static_cast<LAMMPS_NS::LAMMPS*>(data), message); },
      .warn_data = lmp};
  dpsinter_model* loaded = nullptr;
  if (dpsinter_load(path_.c_str(), &options, &loaded) != DPSINTER_OK) fail(dpsinter_message());
  model_.reset(loaded);
  if (dpsinter_describe(loaded, &about_) != DPSINTER_OK) fail(dpsinter_message());
}

std::vector<std::string> Member::type_map() const {
  return {about_.type_map, about_.type_map + (about_.type_map != nullptr ? about_.types : 0)};
}

int Member::type_of(const std::string& element) const {
  const std::vector<std::string> names = type_map();
  if (names.empty()) {
    fail(path_, ": the model names no elements; use \"pair_coeff * *\" alone, or name them with ",
         "\"dpsinter convert-from --name-types\"");
  }
  const auto count = std::count(names.begin(), names.end(), element);
  if (count != 1) {
    std::string list;
    for (const std::string& name : names) list += " " + name;
    fail(path_, ": element \"", element, "\" is ", count == 0 ? "not" : "ambiguous",
         " in the model's type map (", list.substr(1), ")");
  }
  return static_cast<int>(std::find(names.begin(), names.end(), element) - names.begin());
}

void Member::compute(dpsinter_atoms atoms, const dpsinter_neighbors& neighbors, bool atomic_energy,
                     bool atomic_virial) {
  const int* lammps_types = lmp_->atom->type;
  atom_types_.resize(atoms.count);
  for (std::size_t i = 0; i < atoms.count; ++i) {
    atom_types_[i] = types[lammps_types[i] - 1];
    if (atom_types_[i] != unknown_type) continue;
    fail(path_, ": there are atoms of type ", lammps_types[i], ", which has no element of the ",
         "model; give one for each type in pair_coeff, or NULL to leave a type out");
  }
  atoms.types = atom_types_.data();

  const auto room = [&](std::vector<double>& values, std::size_t per_atom) {
    values.resize(per_atom * atoms.count);
    return per_atom > 0 ? values.data() : nullptr;
  };
  const dpsinter_outputs wanted = {
      .size = sizeof wanted,
      .energy = &outputs.energy,
      .forces = room(outputs.forces, 3),
      .virial = outputs.virial.data(),
      .atomic_energy = room(outputs.atomic_energy, atomic_energy ? 1 : 0),
      .atomic_virial = room(outputs.atomic_virial, atomic_virial ? 9 : 0),
      .overflowed_atoms = &outputs.overflowed_atoms};
  if (dpsinter_compute_listed(model_.get(), &atoms, &neighbors, &wanted) != DPSINTER_OK) {
    fail(path_, ", step ", lmp_->update->ntimestep, ": ", dpsinter_message());
  }
}

void Member::warn_of_overflow() {
  if (warned_of_overflow_) return;
  auto own = static_cast<LAMMPS_NS::bigint>(outputs.overflowed_atoms);
  LAMMPS_NS::bigint all = 0;
  MPI_Allreduce(&own, &all, 1, MPI_LMP_BIGINT, MPI_SUM, lmp_->world);
  warned_of_overflow_ = all > 0;
  if (all == 0) return;
  warn(lmp_, text(path_, ", step ", lmp_->update->ntimestep, ": ", all, " of ", lmp_->atom->natoms,
                  " atoms have more neighbours than the model's sel; the nearest are kept"));
}

}  // namespace dpsinter_lammps

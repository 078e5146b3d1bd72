#include "member.h"

#include <algorithm>
#include <iomanip>
#include <span>

#include "atom.h"
#include "exclusions.h"
#include "failure.h"
#include "update.h"

namespace dpsinter_lammps {
namespace {

std::string as_list(const std::vector<LAMMPS_NS::bigint>& values) {
  std::string list;
  for (const LAMMPS_NS::bigint value : values) list += text(list.empty() ? "" : ", ", value);
  return "[" + list + "]";
}

}  // namespace

Member::Member(LAMMPS_NS::LAMMPS* lmp, std::string path, const Settings& settings, Role role)
    : lmp_(lmp), path_(std::move(path)), role_(role) {
  const dpsinter_tuning tuning = tunes() ? tuning_for(lmp, settings.tuning) : dpsinter_tuning{};
  const dpsinter_options options = {
      .size = sizeof options,
      .engine = settings.engine.c_str(),
      .precision = settings.precision.c_str(),
      .threads = settings.threads,
      .fallback_threads = 1,
      .warn = [](const char* message,
                 void* data) { warn(static_cast<LAMMPS_NS::LAMMPS*>(data), message); },
      .warn_data = lmp,
      .tuning = tunes() ? &tuning : nullptr,
      .original = role == Role::original ? 1U : 0U,
      .part = role == Role::values ? "centres" : "short_range",
      .rank_on_node = settings.rank_on_node ? &*settings.rank_on_node : nullptr};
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

const std::vector<int>& Member::read_atom_types() {
  const LAMMPS_NS::Atom& atom = *lmp_->atom;
  const int absent = absent_groups(lmp_);
  atom_types_.resize(atom.nlocal + atom.nghost);
  for (std::size_t i = 0; i < atom_types_.size(); ++i) {
    atom_types_[i] = (atom.mask[i] & absent) != 0 ? null_type : types[atom.type[i] - 1];
    if (atom_types_[i] != unknown_type) continue;
    fail(path_, ": there are atoms of type ", atom.type[i], ", which has no element of the ",
         "model; give one for each type in pair_coeff, or NULL to leave a type out");
  }
  return atom_types_;
}

void Member::compute(dpsinter_atoms atoms, const dpsinter_neighbors* neighbors, bool atomic_energy,
                     bool atomic_virial) {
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
      .overflowed_atoms = &outputs.overflowed_atoms,
      .guard_weights = room(outputs.guard_weights, about_.guarded),
      .atoms_on_original = &outputs.atoms_on_original};
  if (neighbors == nullptr) atoms.ghost_count = lmp_->atom->nghost;
  const dpsinter_status status =
      neighbors != nullptr ? dpsinter_compute_listed(model_.get(), &atoms, neighbors, &wanted)
                           : dpsinter_compute(model_.get(), &atoms, nullptr, nullptr, &wanted);
  if (status != DPSINTER_OK)
    fail(path_, ", step ", lmp_->update->ntimestep, ": ", dpsinter_message());
  count_guard_use();
}

void Member::compute_values(dpsinter_atoms atoms, const double* weights) {
  atoms.types = atom_types_.data();
  atoms.ghost_count = lmp_->atom->nghost;
  atoms.value_weights = weights;
  // A rank with no atoms must still give pointers, to say what it asks for.
  outputs.atomic_values.resize(about_.width * (atoms.count + 1));
  outputs.forces.resize(3 * (atoms.count + 1));
  const dpsinter_outputs wanted = {.size = sizeof wanted,
                                   .forces = weights != nullptr ? outputs.forces.data() : nullptr,
                                   .virial = weights != nullptr ? outputs.virial.data() : nullptr,
                                   .overflowed_atoms = &outputs.overflowed_atoms,
                                   .atoms_on_original = &outputs.atoms_on_original,
                                   .atomic_values = outputs.atomic_values.data()};
  if (dpsinter_compute(model_.get(), &atoms, nullptr, nullptr, &wanted) != DPSINTER_OK)
    fail(path_, ", step ", lmp_->update->ntimestep, ": ", dpsinter_message());
  count_guard_use();
}

void Member::count_guard_use() {
  if (about_.guarded == 0) return;
  last_step_ = {std::count_if(atom_types_.begin(), atom_types_.begin() + lmp_->atom->nlocal,
                              [&](int type) {
                                return type != null_type &&
                                       (role_ != Role::values || about_.selected[type] != 0);
                              }),
                static_cast<LAMMPS_NS::bigint>(outputs.atoms_on_original)};
  whole_run_.atoms += last_step_.atoms;
  whole_run_.on_original += last_step_.on_original;
}

void Member::tune(dpsinter_atoms atoms, const Box& box) {
  atoms.count = lmp_->atom->nlocal;
  atoms.types = atom_types_.data();
  const LAMMPS_NS::bigint step = lmp_->update->ntimestep;
  if (dpsinter_tune(model_.get(), &atoms, box.vectors.data(), box.periodic.data(), step) !=
      DPSINTER_OK)
    fail(path_, ", step ", step, ": ", dpsinter_message());
}

dpsinter_run Member::run() const {
  dpsinter_run run = {.size = sizeof run};
  if (tunes()) dpsinter_describe_run(model_.get(), &run);
  return run;
}

double Member::share_of(const GuardUse& use) const {
  std::array counts = {use.on_original, use.atoms};
  MPI_Allreduce(MPI_IN_PLACE, counts.data(), counts.size(), MPI_LMP_BIGINT, MPI_SUM, lmp_->world);
  return counts[1] > 0 ? static_cast<double>(counts[0]) / static_cast<double>(counts[1]) : 0;
}

std::array<double, 2> Member::guard_shares() const {
  if (about_.guarded == 0) return {};
  return {share_of(last_step_), share_of(whole_run_)};
}

void Member::report_guard() {
  if (about_.guarded == 0) return;
  if (tunes()) {
    on_every_rank(lmp_, [&] {
      if (dpsinter_end_run(model_.get()) != DPSINTER_OK) fail(dpsinter_message());
    });
  } else {
    inform(lmp_, text("dpsinter: ", path_, ": ", std::setprecision(3), 100 * share_of(whole_run_),
                      "% of the atom-steps in this run ",
                      about_.guarded == 2 ? "were unlike those that the model was trained on"
                                          : "needed the original"));
  }
  last_step_ = whole_run_ = {};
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

void Member::report_overflow() {
  using LAMMPS_NS::bigint;
  dpsinter_overflow tally = {.size = sizeof tally};
  on_every_rank(lmp_, [&] {
    if (dpsinter_take_overflow(model_.get(), &tally) != DPSINTER_OK) fail(dpsinter_message());
  });
  const auto over_ranks = [&](std::span<const std::size_t> values, MPI_Op operation) {
    std::vector<bigint> own(values.begin(), values.end());
    std::vector<bigint> all(own.size());
    MPI_Allreduce(own.data(), all.data(), static_cast<int>(own.size()), MPI_LMP_BIGINT, operation,
                  lmp_->world);
    return all;
  };
  const auto atoms = over_ranks(std::array{tally.overflowed_atoms, tally.atoms}, MPI_SUM);
  if (atoms[0] == 0) return;
  const auto needed = over_ranks({tally.needed_sel, tally.sel_count}, MPI_MAX);
  warn(lmp_, text(path_, ": in all, ", atoms[0], " of ", atoms[1], " atoms, in ", tally.frames,
                  " frames, had more neighbours than the model's sel of ",
                  as_list({tally.sel, tally.sel + tally.sel_count}), "; a model with sel ",
                  as_list(needed), " would hold them all"));
}

}  // namespace dpsinter_lammps

#include "dplr_fix.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "atom.h"
#include "domain.h"
#include "input.h"
#include "kspace.h"
#include "modify.h"
#include "variable.h"

namespace dpsinter_lammps {

DplrFix::DplrFix(LAMMPS_NS::LAMMPS* host, int count, char** words)
    : Fix(host, count, words),
      settings_(parse_dplr_settings(host, std::span(words, count).subspan(3))),
      model_(host, settings_.model) {
  const std::string kind = model_.member().about().output;
  if (kind != "dipole")
    stop_if_any(lmp, settings_.model + ": fix dplr needs a DPLR model, or the dipole model of one");
  energy_global_flag = virial_global_flag = 1;
  // The pressure is wrong without this fix's part, so it counts unless fix_modify says otherwise.
  thermo_virial = 1;
  scalar_flag = vector_flag = extscalar = extvector = global_freq = 1;
  size_vector = 3;
}

int DplrFix::setmask() {
  using namespace LAMMPS_NS::FixConst;
  return PRE_EXCHANGE | PRE_FORCE | PRE_REVERSE | MIN_PRE_EXCHANGE | MIN_PRE_FORCE |
         MIN_PRE_REVERSE;
}

void DplrFix::init() {
  on_every_rank(lmp, [&] {
    if (std::string_view(update->integrate_style) != "verlet")
      fail("fix dplr needs run_style verlet");
    if (force->newton_pair == 0 || force->newton_bond == 0) fail("fix dplr needs \"newton on\"");
    if (modify->get_fix_by_style("^dplr$").size() > 1) fail("there can be only one fix dplr");
    // Any other fix comes too late for its forces on the centres to reach their atoms.
    if (!modify->get_fix_by_style("^efield").empty())
      fail("fix efield cannot go with fix dplr; use its keyword efield");
    if (force->dielectric != 1) fail("fix dplr needs a dielectric constant of 1");
    for (const std::string& name : settings_.field_variables) {
      const int variable = name.empty() ? 0 : input->variable->find(name.c_str());
      if (!name.empty() && (variable < 0 || input->variable->equalstyle(variable) == 0))
        fail("fix dplr: efield needs an equal-style variable ", name);
    }
    map_types();
  });
}

void DplrFix::map_types() {
  const TypeNaming* naming = model_.pair_naming(settings_.pair_index);
  if (naming == nullptr)
    fail("fix dplr needs pair_style deepmd, and pair_deepmd_index if a hybrid has it twice");
  model_.map_types(naming);
  Member& member = model_.member();
  if (naming->ewald_beta != member.about().ewald_beta)
    fail(settings_.model,
         ": its long-range part is not that of the pair style's model; give both the same DPLR "
         "model");
  for (int type = 1; type <= atom->ntypes; ++type) {
    int& own = member.types[type - 1];
    const bool is_centre = std::ranges::any_of(
        settings_.centre_types, [&](const auto& pair) { return pair.second == type; });
    if (is_centre && naming->types[type - 1] >= 0)
      fail("fix dplr: type ", type,
           " is that of Wannier centres, but the pair style takes it for atoms; give it NULL in "
           "pair_coeff");
    // Any other type may be left out only by name.
    if (own < 0) own = is_centre || naming->elements[type - 1] == "NULL" ? null_type : unknown_type;
    const bool selected = own >= 0 && member.about().selected[own] != 0;
    if (selected != settings_.centre_types.contains(type)) {
      fail(settings_.model, ": it has ", selected ? "a" : "no",
           " Wannier centre for atoms of type ", type, ", but type_associate has ",
           selected ? "none" : "one");
    }
  }
}

// The short-range model was trained on what an Ewald sum of one width leaves over.
void DplrFix::require_models_ewald_sum() const {
  if (force->kspace == nullptr) return;
  if (force->kspace_match("pppm/dplr", 1) == nullptr) fail("fix dplr needs kspace_style pppm/dplr");
  if (force->kspace->compute_flag == 0)
    fail("fix dplr cannot go with \"kspace_modify compute no\"");
  const double beta = model_.member().about().ewald_beta / model_.units().length;
  if (beta > 0 && std::abs(force->kspace->g_ewald - beta) > 1e-5 * beta) {
    fail(settings_.model, ": it was trained with another ewald_beta than the ",
         force->kspace->g_ewald, " of this run; add \"kspace_modify gewald ", beta, "\"");
  }
}

void DplrFix::require_models_charges() const {
  const Member& member = model_.member();
  if (member.about().atom_charges == nullptr) return;
  const auto require = [&](int index, double charge) {
    const double given = atom->q[index] / force->qelectron;
    if (std::abs(given - charge) <= 1e-4) return;
    fail(settings_.model, ": atom ", atom->tag[index], " has the charge ", given,
         ", but the model was trained with ", charge);
  };
  const auto type_of = [&](int index) { return member.types[atom->type[index] - 1]; };
  for (int i = 0; i < atom->nlocal; ++i) {
    if (type_of(i) >= 0) require(i, member.about().atom_charges[type_of(i)]);
  }
  for (const WannierSite& site : sites_)
    require(site.centre, member.about().centre_charges[type_of(site.atom)]);
}

void DplrFix::setup_pre_exchange() { reunite_wannier_sites(lmp, settings_); }

void DplrFix::setup_pre_force(int vflag) {
  pre_force(vflag);
  on_every_rank(lmp, [&] {
    require_models_ewald_sum();
    require_models_charges();
  });
}

void DplrFix::pre_exchange() {
  on_every_rank(lmp, [&] {
    for (const WannierSite& site : find_wannier_sites(lmp, settings_)) put_on_atom(lmp, site);
  });
}

void DplrFix::pre_force(int /*vflag*/) {
  on_every_rank(lmp, [&] {
    sites_ = find_wannier_sites(lmp, settings_);
    model_.compute();
  });
  model_.member().warn_of_overflow();
  const std::vector<double>& offsets = model_.member().outputs.atomic_values;
  for (const WannierSite& site : sites_) {
    put_on_atom(lmp, site);
    for (std::size_t axis = 0; axis < 3; ++axis)
      atom->x[site.centre][axis] +=
          model_.units().length * offsets[3 * std::size_t(site.atom) + axis];
  }
}

void DplrFix::pre_reverse(int eflag, int vflag) {
  std::fill_n(virial, 6, 0.0);
  apply_field();
  on_every_rank(lmp, [&] {
    if ((vflag & (LAMMPS_NS::VIRIAL_ATOM | LAMMPS_NS::VIRIAL_CENTROID)) != 0)
      fail("fix dplr has no atomic virials");
    hand_back_forces();
  });
  if (eflag != 0 && force->kspace != nullptr) restore_self_energy(eflag);
}

std::array<double, 3> DplrFix::present_field() const {
  std::array<double, 3> field = settings_.field;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (const std::string& name = settings_.field_variables[axis]; !name.empty()) {
      modify->clearstep_compute();
      field[axis] = input->variable->compute_equal(input->variable->find(name.c_str()));
      modify->addstep_compute(update->ntimestep + 1);
    }
    field[axis] *= force->qe2f;
  }
  return field;
}

void DplrFix::apply_field() {
  const std::array<double, 3> field = present_field();
  field_sums_ = {};
  for (int i = 0; i < atom->nlocal && field != std::array<double, 3>{}; ++i) {
    std::array<double, 3> position{};
    domain->unmap(atom->x[i], atom->image[i], position.data());
    for (int axis = 0; axis < 3; ++axis) {
      const double push = atom->q[i] * field[axis];
      atom->f[i][axis] += push;
      field_sums_[0] -= push * position[axis];
      field_sums_[axis + 1] += push;
    }
    // LAMMPS's fix efield has the force's axis first, which is the transpose of a model's order.
    for (int k = 0; k < 6; ++k)
      virial[k] += atom->q[i] * field[virial_order[k] % 3] * position[virial_order[k] / 3];
  }
}

void DplrFix::hand_back_forces() {
  const Units& units = model_.units();
  const std::size_t count = atom->nlocal + atom->nghost;
  weights_.assign(3 * (count + 1), 0);
  for (const WannierSite& site : sites_) {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const double pull = std::exchange(atom->f[site.centre][axis], 0);
      atom->f[site.atom][axis] += pull;
      weights_[3 * std::size_t(site.atom) + axis] = -pull / units.force;
    }
  }
  model_.compute(weights_.data());
  const Outputs& outputs = model_.member().outputs;
  for (std::size_t i = 0; i < 3 * count; ++i) atom->f[0][i] += units.force * outputs.forces[i];
  for (int k = 0; k < 6; ++k) {
    double sum = outputs.virial[virial_order[k]];
    // PPPM's virial strains each offset with the cell, but the offsets follow their model instead.
    for (const WannierSite& site : sites_) {
      const std::size_t first = 3 * std::size_t(site.atom);
      sum += weights_[first + virial_order[k] / 3] *
             outputs.atomic_values[first + virial_order[k] % 3];
    }
    virial[k] += units.energy * sum;
  }
}

// DPLR has the plain sum over waves. LAMMPS's PPPM takes two constants off that.
void DplrFix::restore_self_energy(int eflag) {
  double total = std::accumulate(atom->q, atom->q + atom->nlocal, 0.0);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, world);
  const double beta = force->kspace->g_ewald;
  const double volume = domain->xprd * domain->yprd * domain->zprd * force->kspace->slab_volfactor;
  // Both constants are sums over the atoms of a charge times this.
  const auto potential = [&](double charge) {
    return force->qqrd2e * (beta * charge * std::numbers::inv_sqrtpi +
                            std::numbers::pi / 2 * total / (beta * beta * volume));
  };
  double energy = 0;
  for (int i = 0; i < atom->nlocal; ++i) {
    const double own = atom->q[i] * potential(atom->q[i]);
    if ((eflag & LAMMPS_NS::ENERGY_ATOM) != 0) force->kspace->eatom[i] += own;
    energy += own;
  }
  MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, world);
  if ((eflag & LAMMPS_NS::ENERGY_GLOBAL) != 0) force->kspace->energy += energy;
}

double DplrFix::field_total(int index) const {
  double total = field_sums_.at(index);
  MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_DOUBLE, MPI_SUM, world);
  return total;
}

void DplrFix::post_run() {
  model_.member().report_overflow();
  model_.member().report_guard();
}

}  // namespace dpsinter_lammps

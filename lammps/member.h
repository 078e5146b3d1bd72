// One model of a pair style, run on this rank's atoms through the C API. Units are eV and Å.
#pragma once

#include <dpsinter/dpsinter.h>

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "lammps.h"
#include "lmptype.h"
#include "settings.h"
#include "tuning.h"

namespace dpsinter_lammps {

// A LAMMPS type stands for a model's type, or for one of these.
inline constexpr int null_type = -1;
inline constexpr int unknown_type = -2;  // An error as soon as there is such an atom.

// LAMMPS's xx yy zz xy xz yz yx zx zy, as indices into a model's virial.
inline constexpr std::array<int, 9> virial_order = {0, 4, 8, 3, 6, 7, 1, 2, 5};

struct Outputs {
  double energy = 0;
  std::array<double, 9> virial{};
  std::vector<double> forces;  // Of own atoms and then ghosts, like the next three.
  std::vector<double> atomic_energy;
  std::vector<double> atomic_virial;
  std::vector<double> guard_weights;
  std::vector<double> atomic_values;
  std::size_t overflowed_atoms = 0;
  std::size_t atoms_on_original = 0;
};

class Member {
 public:
  // With max_force_error, one member tunes itself, and the others are the originals of a committee.
  // A fix or a compute takes the `values` of a model that gives no energy.
  enum class Role { as_stored, tuned, original, values };

  Member(LAMMPS_NS::LAMMPS* lmp, std::string path, const Settings& settings, Role role);

  const std::string& path() const { return path_; }
  const dpsinter_description& about() const { return about_; }
  std::vector<std::string> type_map() const;
  int type_of(const std::string& element) const;

  // Sets and returns the model's type of each own atom and ghost, as they are at present.
  const std::vector<int>& read_atom_types();
  // Fills in `outputs`. `atoms` lacks only its types, which are those that were read last.
  // With no list, the engine finds the neighbours among the own atoms and the ghosts.
  void compute(dpsinter_atoms atoms, const dpsinter_neighbors* neighbors, bool atomic_energy,
               bool atomic_virial);

  // This is for the role `values`. It finds its own neighbours, among the ghosts too. With
  // `weights`, it also gives the forces and the virial of the weighted sum of the values.
  void compute_values(dpsinter_atoms atoms, const double* weights = nullptr);

  bool tunes() const { return role_ == Role::tuned; }
  // Collective, for a member that tunes. `atoms` are as for compute().
  void tune(dpsinter_atoms atoms, const Box& box);
  // Returns zeros for a member that does not tune.
  dpsinter_run run() const;

  // Collective. Warns once, when the last outputs first have such atoms.
  void warn_of_overflow();
  // Collective. Gives the total of such atoms since the last call, and the sel that would do.
  void report_overflow();

  // Collective. These are the shares of the model's atoms that needed a guard's original: in the
  // last step, and since the run began.
  std::array<double, 2> guard_shares() const;
  // Collective. Logs the second of those, or a tuned run's figures, and starts the count again.
  void report_guard();

  std::vector<int> types;  // By LAMMPS type, less one.
  Outputs outputs;

 private:
  // These count the atoms of this rank.
  struct GuardUse {
    LAMMPS_NS::bigint atoms = 0;
    LAMMPS_NS::bigint on_original = 0;
  };

  void count_guard_use();
  // Collective.
  double share_of(const GuardUse& use) const;

  LAMMPS_NS::LAMMPS* lmp_;
  std::string path_;
  Role role_;
  std::unique_ptr<dpsinter_model, void (*)(dpsinter_model*)> model_{nullptr, dpsinter_free};
  dpsinter_description about_{.size = sizeof about_};
  std::vector<int> atom_types_;
  GuardUse last_step_;
  GuardUse whole_run_;
  bool warned_of_overflow_ = false;
};

}  // namespace dpsinter_lammps

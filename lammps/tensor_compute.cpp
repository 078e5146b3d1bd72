#include "tensor_compute.h"

#include <utility>

#include "atom.h"

namespace dpsinter_lammps {
namespace {

std::string model_named(LAMMPS_NS::LAMMPS* lmp, int count, char** words) {
  if (count != 4 && count != 4 + lmp->atom->ntypes)
    stop_if_any(lmp,
                "compute deeptensor/atom takes a model file, and perhaps an element for each type");
  return words[3];
}

}  // namespace

TensorCompute::TensorCompute(LAMMPS_NS::LAMMPS* host, int count, char** words)
    : Compute(host, count, words),
      model_(host, model_named(host, count, words)),
      elements_(words + 4, words + count) {
  peratom_flag = 1;
  size_peratom_cols = static_cast<int>(model_.member().about().width);
}

void TensorCompute::init() {
  Member& member = model_.member();
  on_every_rank(lmp, [&] {
    model_.map_types(model_.pair_naming(0));
    for (std::size_t type = 0; type < elements_.size(); ++type)
      member.types[type] = elements_[type] == "NULL" ? null_type : member.type_of(elements_[type]);
  });
  if (const std::string types = describe_types(member); std::exchange(shown_types_, types) != types)
    inform(lmp, text("dpsinter: compute ", id, " takes the atom types ", types));
}

void TensorCompute::compute_peratom() {
  invoked_peratom = update->ntimestep;
  on_every_rank(lmp, [&] { model_.compute(); });
  Member& member = model_.member();
  member.warn_of_overflow();
  const std::size_t width = member.about().width;
  // DeePMD-kit takes every tensor for a length. It has no such rule for other values.
  const std::string_view kind = member.about().output;
  const double unit = kind == "dipole" || kind == "polar" ? model_.units().length : 1;
  rows_.resize(atom->nmax + 1);
  values_.assign(width * rows_.size(), 0);
  for (std::size_t i = 0; i < rows_.size(); ++i) rows_[i] = &values_[width * i];
  for (int i = 0; i < atom->nlocal; ++i) {
    for (std::size_t k = 0; k < width && (atom->mask[i] & groupbit) != 0; ++k)
      rows_[i][k] = unit * member.outputs.atomic_values[width * i + k];
  }
  array_atom = rows_.data();
}

}  // namespace dpsinter_lammps

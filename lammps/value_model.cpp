#include "value_model.h"

#include <algorithm>

#include "atom.h"
#include "comm.h"
#include "neighbor.h"
#include "pair.h"

namespace dpsinter_lammps {

ValueModel::ValueModel(LAMMPS_NS::LAMMPS* lmp, const std::string& path) : lmp_(lmp) {
  on_every_rank(lmp, [&] {
    units_ = Units::of(lmp);
    member_ = std::make_unique<Member>(lmp, path, Settings(), Member::Role::values);
  });
}

const TypeNaming* ValueModel::pair_naming(int index) const {
  for (const char* style : {"deepmd", "dpsinter"}) {
    LAMMPS_NS::Pair* pair = lmp_->force->pair_match(style, 1, index);
    int dimension = 0;
    if (pair != nullptr)
      return static_cast<const TypeNaming*>(pair->extract(naming_key, dimension));
  }
  return nullptr;
}

void ValueModel::map_types(const TypeNaming* naming) {
  const std::vector<std::string> names = member_->type_map();
  std::vector<int>& types = member_->types;
  types.assign(lmp_->atom->ntypes, unknown_type);
  for (std::size_t type = 0; type < types.size(); ++type) {
    const bool known = naming != nullptr && type < naming->types.size();
    const std::string element = known ? naming->elements[type] : "";
    if (known && naming->types[type] == null_type) {
      types[type] = null_type;
    } else if (element.empty() || names.empty()) {
      if (type < member_->about().types) types[type] = static_cast<int>(type);
    } else if (std::ranges::count(names, element) > 0) {
      types[type] = member_->type_of(element);
    }
  }
}

void ValueModel::require_enough_ghosts() const {
  const double needed = member_->about().rcut * units_.length + lmp_->neighbor->skin;
  const double reach = std::max(lmp_->neighbor->cutneighmax, lmp_->comm->cutghostuser);
  if (reach >= needed * (1 - 1e-6) && lmp_->comm->mode == LAMMPS_NS::Comm::SINGLE) return;
  fail(member_->path(),
       ": its cutoff reaches past the ghost atoms; add \"comm_modify mode single cutoff ", needed,
       "\"");
}

void ValueModel::compute(const double* weights) {
  require_enough_ghosts();
  member_->read_atom_types();
  member_->compute_values(reader_.read(lmp_, units_), weights);
}

}  // namespace dpsinter_lammps

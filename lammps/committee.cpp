#include "committee.h"

#include <filesystem>

#include "failure.h"

namespace dpsinter_lammps {
namespace {

Member load_member(LAMMPS_NS::LAMMPS* lmp, const Settings& settings, std::size_t index,
                   Member::Role role) {
  const std::string& path = settings.models[index];
  try {
    return {lmp, path, settings, role};
  } catch (const Failure& failure) {
    // Every word before the first keyword is a model, so a misspelt keyword ends up here.
    std::error_code unknown;
    if (index == 0 || std::filesystem::exists(path, unknown)) throw;
    fail(failure.what(), ". Nor is it a keyword (known: ", keyword_list(), ")");
  }
}

// Without names, a type is the first model's of that number. Others may list theirs in another
// order.
int type_by_number(const Member& member, const Member& first, std::size_t type) {
  const std::vector<std::string> names = first.type_map();
  if (!names.empty() && !member.type_map().empty() && member.type_map() != names) {
    return member.type_of(names[type]);
  }
  return type < member.about().types ? static_cast<int>(type) : unknown_type;
}

}  // namespace

Committee load_committee(LAMMPS_NS::LAMMPS* lmp, const Settings& settings) {
  using enum Member::Role;
  Committee committee;
  const bool tunes = settings.tuning.max_force_error > 0;
  if (tunes) committee.push_back(load_member(lmp, settings, 0, tuned));
  if (tunes && settings.models.size() == 1) return committee;
  for (std::size_t index = 0; index < settings.models.size(); ++index) {
    committee.push_back(load_member(lmp, settings, index, tunes ? original : as_stored));
    const dpsinter_description& first = committee.front().about();
    const dpsinter_description& last = committee.back().about();
    if (last.ewald_beta != first.ewald_beta)
      fail(settings.models[index], " and ", settings.models[0], " differ in their long-range part");
    if (last.dim_fparam == first.dim_fparam && last.dim_aparam == first.dim_aparam) continue;
    fail(settings.models[index], " takes ", last.dim_fparam, " fparam and ", last.dim_aparam,
         " aparam, but ", settings.models[0], " takes ", first.dim_fparam, " and ",
         first.dim_aparam);
  }
  return committee;
}

std::span<const Member> voters_of(const Committee& committee) {
  return std::span(committee).subspan(committee.front().tunes() ? 1 : 0);
}

void assign_types(Committee& committee, const std::vector<std::string>& names, int count) {
  const std::size_t given = names.empty() ? committee.front().about().types : names.size();
  for (Member& member : committee) member.types.clear();
  for (Member& member : committee) {
    std::vector<int> types;
    for (std::size_t type = 0; type < given; ++type) {
      if (!names.empty()) {
        types.push_back(names[type] == "NULL" ? null_type : member.type_of(names[type]));
      } else if (type < static_cast<std::size_t>(count)) {
        types.push_back(type_by_number(member, committee.front(), type));
      }
    }
    // The types that a long-range model leaves over are its Wannier centres, as fix dplr checks.
    types.resize(count, member.about().ewald_beta > 0 ? null_type : unknown_type);
    member.types = types;
  }
}

TypeNaming naming_of(const Member& member, const std::vector<std::string>& names) {
  TypeNaming naming{names.empty() ? member.type_map() : names, member.types,
                    member.about().ewald_beta};
  naming.elements.resize(member.types.size());
  return naming;
}

std::string describe_types(const Member& member) {
  const std::vector<std::string> names = member.type_map();
  std::string list;
  for (std::size_t index = 0; index < member.types.size(); ++index) {
    const int type = member.types[index];
    list += text(index == 0 ? "" : ", ", index + 1, " = ",
                 type == null_type      ? "NULL"
                 : type == unknown_type ? "none"
                 : names.empty()        ? text("the model's ", type)
                                        : names[type]);
  }
  return list;
}

}  // namespace dpsinter_lammps

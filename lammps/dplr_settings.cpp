#include "dplr_settings.h"

#include <vector>

#include "atom.h"
#include "failure.h"

namespace dpsinter_lammps {
namespace {

using Values = std::vector<std::string>;

std::map<std::string, Values> group_by_keyword(std::span<char*> words) {
  const std::set<std::string> known = {"model", "type_associate", "bond_type", "efield",
                                       "pair_deepmd_index"};
  std::map<std::string, Values> groups;
  Values* current = nullptr;
  for (const char* word : words) {
    if (known.contains(word)) {
      current = &groups[word];
    } else if (current != nullptr) {
      current->emplace_back(word);
    } else {
      fail("fix dplr: \"", word,
           "\" is not a keyword (known: model type_associate bond_type efield pair_deepmd_index)");
    }
  }
  return groups;
}

int number_up_to(LAMMPS_NS::LAMMPS* lmp, const std::string& keyword, const std::string& word,
                 int least, int most) {
  const int value =
      LAMMPS_NS::utils::is_integer(word) ? LAMMPS_NS::utils::inumeric(FLERR, word, false, lmp) : -1;
  if (value < least || value > most)
    fail("fix dplr: ", keyword, " has \"", word, "\", expected ", least, " to ", most);
  return value;
}

DplrSettings settings_from(LAMMPS_NS::LAMMPS* lmp, std::map<std::string, Values> groups) {
  const Values& types = groups["type_associate"];
  if (groups["model"].size() != 1) fail("fix dplr needs the keyword model, with one file");
  if (types.empty() || types.size() % 2 != 0)
    fail("fix dplr needs type_associate, with pairs of an atom's type and its Wannier centre's");
  if (groups["bond_type"].empty())
    fail("fix dplr needs bond_type, with the types of the bonds to Wannier centres");
  DplrSettings settings{groups["model"][0]};
  const auto type = [&](std::size_t i) {
    return number_up_to(lmp, "type_associate", types[i], 1, lmp->atom->ntypes);
  };
  for (std::size_t i = 0; i < types.size(); i += 2) settings.centre_types[type(i)] = type(i + 1);
  for (const std::string& word : groups["bond_type"])
    settings.bond_types.insert(number_up_to(lmp, "bond_type", word, 1, lmp->atom->nbondtypes));
  for (const std::string& word : groups["pair_deepmd_index"])
    settings.pair_index = number_up_to(lmp, "pair_deepmd_index", word, 0, 1000);
  if (!groups.contains("efield")) return settings;
  if (groups["efield"].size() != 3) fail("fix dplr: efield needs three components");
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const std::string& word = groups["efield"][axis];
    if (word.starts_with("v_")) {
      settings.field_variables[axis] = word.substr(2);
    } else {
      settings.field[axis] = LAMMPS_NS::utils::numeric(FLERR, word, false, lmp);
    }
  }
  return settings;
}

}  // namespace

DplrSettings parse_dplr_settings(LAMMPS_NS::LAMMPS* lmp, std::span<char*> words) {
  DplrSettings settings;
  on_every_rank(lmp, [&] {
    if (lmp->atom->q_flag == 0 || lmp->atom->molecular != LAMMPS_NS::Atom::MOLECULAR)
      fail("fix dplr needs charges and bonds, as with atom_style full");
    settings = settings_from(lmp, group_by_keyword(words));
  });
  return settings;
}

}  // namespace dpsinter_lammps

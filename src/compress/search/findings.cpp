#include "compress/search/findings.h"

#include <algorithm>

namespace dpsinter::search {
namespace {

struct CheckWords {
  std::string_view id, name, unit;
};

const CheckWords& words_for(Check::Kind kind) {
  static constexpr auto words =
      std::to_array<CheckWords>({{"force", "force error", "eV/Å"},
                                 {"energy", "energy error", "eV/atom"},
                                 {"stress", "stress error", "eV/Å³"},
                                 {"system", "worst system", "budgets"},
                                 {"stretch", "worst stretch", "budgets"},
                                 {"frame", "worst frame", "budgets"},
                                 {"other_frame", "other conditions: worst frame", "budgets"},
                                 {"other_component", "other conditions: worst atom", "budgets"},
                                 {"other_energy", "other conditions: energy, stress", "budgets"},
                                 {"repulsion", "pairs not pushed apart", "distances"},
                                 {"drift", "energy drift", "meV/atom/ps"}});
  return words.at(static_cast<std::size_t>(kind));
}

}  // namespace

std::string_view Check::id() const { return words_for(kind).id; }
std::string_view Check::name() const { return words_for(kind).name; }
std::string_view Check::unit() const { return words_for(kind).unit; }

bool Findings::passed() const { return std::ranges::all_of(checks, &Check::passed); }

double Findings::budget_share() const {
  double share = 0;
  for (const Check& check : checks) {
    if (check.kind != Check::Kind::repulsion && check.kind != Check::Kind::drift)
      share = std::max(share, check.value / check.limit);
  }
  return share;
}

const Part* Findings::part_of(const Check& check) const {
  switch (check.kind) {
    case Check::Kind::system:
      return &worst.system;
    case Check::Kind::stretch:
      return &worst.stretch;
    case Check::Kind::frame:
      return &worst.frame;
    default:
      return nullptr;
  }
}

}  // namespace dpsinter::search

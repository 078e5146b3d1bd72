#include "model/long_range.h"

#include <algorithm>
#include <cmath>

#include "model/checks.h"

namespace dpsinter {

bool LongRange::operator==(const LongRange& other) const {
  return atom_charges == other.atom_charges && centre_charges == other.centre_charges &&
         spacing == other.spacing && beta == other.beta && *centres == *other.centres;
}

LongRange make_long_range(Model centres, const std::vector<double>& model_charge_map,
                          std::vector<double> sys_charge_map, double spacing, double beta) {
  const std::vector<bool>& excluded = centres.head().excluded;
  const std::size_t selected = std::ranges::count(excluded, false);
  if (model_charge_map.size() != selected) {
    fail("model_charge_map has {} charges, but {} types have a Wannier centre",
         model_charge_map.size(), selected);
  }
  std::vector<double> centre_charges(centres.ntypes);
  for (std::size_t type = 0, next = 0; type < centres.ntypes; ++type) {
    if (!excluded[type]) centre_charges[type] = model_charge_map[next++];
  }
  // DeePMD-kit holds both in float32, and a rounded spacing can change the number of waves.
  return {std::make_shared<const Model>(std::move(centres)), std::move(sys_charge_map),
          std::move(centre_charges), round_to(DType::float32, spacing),
          round_to(DType::float32, beta)};
}

void validate_long_range(const Model& model) {
  const LongRange& part = model.long_range.value();
  const Model& centres = *part.centres;
  if (centres.long_range) fail("its Wannier model has a long-range part of its own");
  if (!model.head().is_energy()) fail("it goes only with an energy");
  if (centres.head().kind != Head::Kind::dipole)
    fail("its Wannier model gives {}, expected a dipole", describe_output(centres.head()));
  with_context("its Wannier model", [&] { validate(centres); });
  if (centres.ntypes != model.ntypes || centres.takes_parameters())
    fail("its Wannier model must have the same {} types, and no fparam or aparam", model.ntypes);
  for (const std::vector<double>* charges : {&part.atom_charges, &part.centre_charges}) {
    if (charges->size() != model.ntypes)
      fail("it has {} charges for {} types", charges->size(), model.ntypes);
    if (!std::ranges::all_of(*charges, [](double charge) { return std::isfinite(charge); }))
      fail("a charge is not finite");
  }
  require_positive("ewald_h", part.spacing);
  require_positive("ewald_beta", part.beta);
}

Model short_range_part(Model model) {
  model.long_range.reset();
  return model;
}

}  // namespace dpsinter

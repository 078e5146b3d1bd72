#include "measure/errors_json.h"

namespace dpsinter {

nlohmann::ordered_json to_json(const Errors& errors) {
  auto json = nlohmann::ordered_json::object();
  const auto add = [&](const char* key, const ErrorSum& sum) {
    if (sum.count() == 0) return;
    json[key] = {
        {"mae", sum.mae()}, {"rmse", sum.rmse()}, {"max", sum.max()}, {"mean", sum.mean()}};
  };
  add("energy", errors.energy);
  add("energy_per_atom", errors.energy_per_atom);
  add("force", errors.force);
  add("virial", errors.virial);
  add("virial_per_atom", errors.virial_per_atom);
  add("stress", errors.stress);
  add("atomic_energy", errors.atomic_energy);
  add("atomic_virial", errors.atomic_virial);
  add("values", errors.values);
  add("values_per_atom", errors.values_per_atom);
  add("atomic_values", errors.atomic_values);
  return json;
}

}  // namespace dpsinter

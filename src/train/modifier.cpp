#include "train/modifier.h"

#include "core/error.h"
#include "formats/model_file.h"
#include "formats/model_paths.h"
#include "train/adopt.h"

namespace dpsinter::train {

LongRange load_long_range(const ModifierSettings& settings, const std::string& input,
                          const std::vector<std::string>& type_map, std::size_t ntypes) {
  return with_context(input + ": model.modifier", [&] {
    Model centres = load_model(find_model(settings.file));
    if (centres.head().kind != Head::Kind::dipole)
      fail("{} gives {}, expected a dipole", settings.file, describe_output(centres.head()));
    if (centres.type_map != type_map) centres = with_type_map(original_of(centres), type_map);
    if (centres.ntypes != ntypes)
      fail("{} has {} types, expected {}", settings.file, centres.ntypes, ntypes);
    if (settings.atom_charges.size() != ntypes)
      fail("sys_charge_map has {} charges for {} types", settings.atom_charges.size(), ntypes);
    return make_long_range(std::move(centres), settings.centre_charges, settings.atom_charges,
                           settings.spacing, settings.beta);
  });
}

}  // namespace dpsinter::train

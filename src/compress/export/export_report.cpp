#include <fmt/format.h>

#include "compress/export/export_model.h"
#include "measure/errors_json.h"

namespace dpsinter {
namespace {

std::set<std::string> rescaled_names(const Mixing& mixing) {
  std::set<std::string> names;
  for (const program::Product& product : mixing.products) {
    if (mixing.narrow.contains(product.name) && product.scaling != program::Scaling())
      names.insert(product.name);
  }
  return names;
}

std::string_view trial_kind(const TrialFrames& trial) {
  if (!trial.has_data) return "probes";
  return trial.has_probes ? "data and probes" : "data";
}

std::size_t trial_atoms(const Exported& exported) { return exported.graph.force.count() / 3; }

}  // namespace

std::string to_text(const Exported& exported) {
  std::string text;
  if (const auto& mixing = exported.mixing) {
    text += fmt::format("{} of {} matrix products are in float16, {} of them rescaled.\n",
                        mixing->narrow.size(), mixing->narrow.size() + mixing->wide.size(),
                        rescaled_names(*mixing).size());
    for (const auto& [name, reason] : mixing->wide)
      text += fmt::format("  {} stays float32 for {}\n", name, reason);
    text += "\n";
  }
  text += fmt::format("{:<38}{:>18}{}\n", "", exported.mixing ? "rounding forced" : "float32",
                      exported.engine ? "      CPU engine" : "");
  const auto row = [&](std::string_view label, ErrorSum Errors::*quantity, auto statistic) {
    text += fmt::format("{:<38}{:>18.1e}", label, (exported.graph.*quantity.*statistic)());
    if (exported.engine)
      text += fmt::format("{:>16.1e}", (*exported.engine.*quantity.*statistic)());
    text += "\n";
  };
  row("energy error, RMS (eV/atom)", &Errors::energy_per_atom, &ErrorSum::rmse);
  row("force error, RMS (eV/Å)", &Errors::force, &ErrorSum::rmse);
  row("force error, largest (eV/Å)", &Errors::force, &ErrorSum::max);
  row("virial error, RMS (eV/atom)", &Errors::virial_per_atom, &ErrorSum::rmse);
  text += fmt::format(
      "\nMeasured on {} frames ({}): {} atoms, with an RMS force of {:.3g} eV/Å.\n"
      "Errors are differences from the input model's own embedding, evaluated in float64.\n",
      exported.trial.held_out.size(), trial_kind(exported.trial), trial_atoms(exported),
      exported.trial.rms_force);
  if (exported.tables) {
    text += fmt::format(
        "The input runs on tables, which differ from that by {:.1e} eV/Å and {:.1e} eV/atom.\n",
        exported.tables->force.rmse(), exported.tables->energy_per_atom.rmse());
  }
  if (exported.mixing && exported.trial.held_out[0] == exported.trial.tuning[0])
    text += "There were too few frames to hold any out, so these also chose the precision.\n";
  if (exported.mixing)
    text += "Rounding is forced after every float16 operation, on this CPU. No Ascend was used.\n";
  if (!exported.trial.has_data) text += "To measure on your own structures, add --data SYSTEM.\n";
  if (exported.max_atoms)
    text += fmt::format("The graph holds up to {} atoms (--max-atoms).\n", *exported.max_atoms);
  return text;
}

std::string to_json_text(const Exported& exported) {
  nlohmann::ordered_json json = {{"precision", exported.mixing ? "mixed" : "float32"},
                                 {"bytes", exported.bytes.size()},
                                 {"max_atoms", nullptr},
                                 {"measured_on", trial_kind(exported.trial)},
                                 {"frames", exported.trial.held_out.size()},
                                 {"atoms", trial_atoms(exported)},
                                 {"rms_force", exported.trial.rms_force},
                                 {"errors", to_json(exported.graph)}};
  if (exported.max_atoms) json["max_atoms"] = *exported.max_atoms;
  if (exported.tables) json["table_errors"] = to_json(*exported.tables);
  if (exported.engine) json["engine_errors"] = to_json(*exported.engine);
  if (exported.mixing) {
    json["float16"] = exported.mixing->narrow;
    json["rescaled"] = rescaled_names(*exported.mixing);
    json["float32"] = exported.mixing->wide;
  }
  return json.dump(2) + "\n";
}

}  // namespace dpsinter

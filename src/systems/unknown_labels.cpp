#include "systems/unknown_labels.h"

#include <algorithm>
#include <map>

#include "core/log.h"

namespace dpsinter {
namespace {

void clear_unless_finite(std::vector<double>& label) {
  if (!std::ranges::all_of(label, [](double x) { return std::isfinite(x); })) label.clear();
}

void clear_unless_atoms_finite(const Frame& frame, std::vector<double>& label) {
  for (std::size_t index = 0; index < label.size(); ++index) {
    if (std::isfinite(label[index])) continue;
    if (frame.types[index / (label.size() / frame.size())] == virtual_type) label[index] = 0;
  }
  clear_unless_finite(label);
}

}  // namespace

Labels known_labels(const Frame& frame) {
  Labels labels = frame.labels;
  if (!std::isfinite(labels.energy.value_or(0))) labels.energy.reset();
  clear_unless_finite(labels.virial);
  clear_unless_finite(labels.values);
  for (std::vector<double>* label :
       {&labels.forces, &labels.atomic_energy, &labels.atomic_virial, &labels.atomic_values}) {
    clear_unless_atoms_finite(frame, *label);
  }
  return labels;
}

void warn_of_unknown_labels(const System& system) {
  std::map<std::string_view, std::size_t> frames;
  for (const Frame& frame : system.frames) {
    const Labels& given = frame.labels;
    const Labels known = known_labels(frame);
    if (known.energy.has_value() != given.energy.has_value()) ++frames["energy"];
    if (known.forces.size() != given.forces.size()) ++frames["force"];
    if (known.virial.size() != given.virial.size()) ++frames["virial"];
    if (known.atomic_energy.size() != given.atomic_energy.size()) ++frames["atomic energy"];
    if (known.atomic_virial.size() != given.atomic_virial.size()) ++frames["atomic virial"];
    if (known.values.size() != given.values.size()) ++frames["global"];
    if (known.atomic_values.size() != given.atomic_values.size()) ++frames["atomic"];
  }
  for (const auto& [label, count] : frames) {
    log_warning("{}: the {} label is not finite in {} of {} frames, and is left out of those",
                system.name, label, count, system.frames.size());
  }
}

}  // namespace dpsinter

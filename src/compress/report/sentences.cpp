#include "compress/report/sentences.h"
#include "compress/search/parts.h"

#include <fmt/ranges.h>

#include <cmath>

namespace dpsinter {
namespace {

std::vector<std::string> conditions_of_checks(const search::Findings& findings,
                                              const std::string& checked_on) {
  std::vector<std::string> lines = {
      fmt::format("Errors are RMS differences from the original in float64, on {} frames with {} "
                  "atoms and an RMS force of {} eV/Å: {}.",
                  findings.frames, findings.atoms, figure(findings.rms_force), checked_on),
      fmt::format("Two lone atoms must be pushed apart wherever the original pushes by over {} "
                  "eV/Å, from 0.7 of their shortest distance.",
                  figure(findings.least_push))};
  if (!findings.unchecked_elements.empty()) {
    lines.push_back(fmt::format(
        "No frame has {}, so {}.", fmt::join(findings.unchecked_elements, ", "),
        findings.guarded
            ? "no check covers that. The original takes any element that the search was not shown"
            : "nothing about that is checked"));
  }
  for (const search::Dimer& dimer : findings.dimers) {
    if (dimer.seen) continue;
    lines.push_back(fmt::format("No frame has {} within the cutoff, so only its dimer is checked.",
                                pair_label(dimer.push)));
  }
  if (const auto& drift = findings.drift) {
    lines.push_back(fmt::format(
        "Drift is over {} steps of {} fs without a thermostat, with {} atoms from {} K. The "
        "original's is {} meV/atom/ps.",
        drift->steps, figure(drift->timestep), drift->atoms, figure(drift->temperature),
        figure(drift->original_rate)));
  }
  return lines;
}

}  // namespace

std::string figure(double number) {
  if (!std::isfinite(number)) return "collapsed";
  return std::abs(number) >= 1000 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

std::string pair_label(const search::PairCurves& curves) {
  return curves.pair[0] + "–" + curves.pair[1];
}

std::string failed_checks(const search::Findings& findings) {
  std::vector<std::string> failed;
  for (const search::Check& check : findings.checks) {
    if (check.passed()) continue;
    failed.push_back(fmt::format("{} ({} {}, limit {})", check.name(), figure(check.value),
                                 check.unit(), figure(check.limit)));
  }
  return fmt::format("{}", fmt::join(failed, " and "));
}

std::vector<std::string> worst_places(const search::Findings& findings) {
  std::vector<std::string> lines;
  for (const search::Check& check : findings.checks) {
    const search::Part* part = findings.part_of(check);
    if (part == nullptr) continue;
    std::string place = findings.systems[part->system];
    if (check.kind != search::Check::Kind::system) {
      place += part->frames == 1
                   ? fmt::format(", frame {}", part->first)
                   : fmt::format(", frames {} to {}", part->first, part->first + part->frames - 1);
    }
    lines.push_back(fmt::format("The {} is {}, with {} eV/Å and {} eV/atom.", check.name(), place,
                                figure(part->force), figure(part->energy)));
  }
  return lines;
}

std::vector<std::string> gains(const Verification& verification) {
  const Speed& speed = verification.speed;
  if (!speed.gain) return {};
  const Speed::Gain& gain = *speed.gain;
  std::vector<std::string> lines = {
      fmt::format("Time per atom: {} µs, from {} µs, so {:.1f} times as fast.",
                  figure(gain.compressed), figure(speed.original),
                  speed.original / gain.compressed),
      fmt::format("Plain compress, in {}, gives {} µs, so the gain over that is {:.2f} times.",
                  name_of(gain.plain_precision), figure(gain.plain), gain.over_plain())};
  if (const auto& record = verification.search; record && !record->unreduced_because.empty()) {
    lines.push_back(fmt::format("The model is unreduced, as from plain compress, because {}.",
                                record->unreduced_because));
  }
  return lines;
}

std::vector<std::string> conditions(const Verification& verification) {
  std::vector<std::string> lines;
  if (const auto& findings = verification.findings)
    lines = conditions_of_checks(*findings, verification.checked_on);
  const Speed& speed = verification.speed;
  lines.push_back(fmt::format(
      "Times are dpsinter's CPU time, on one thread ({}) with {} atoms, from the first of the "
      "largest frames. A frame takes longer if more of its atoms need the original. The original "
      "is timed with tables, in its own precision of {}.",
      speed.instruction_set, speed.atoms, name_of(speed.original_precision)));
  if (const auto& properties = verification.properties) {
    lines.push_back(fmt::format(
        "The properties are those of the first frame, relaxed at 0 K. Vacancies and phonons are in "
        "a "
        "supercell of {} atoms, and a removed atom counts with the crystal's mean energy.",
        properties->values.original.supercell_atoms));
  }
  return lines;
}

std::vector<std::string> about_values(const ValueVerification& verification) {
  std::vector<std::string> lines = {fmt::format(
      "The atoms' values are {} RMS. Their RMS error may be {} on each system, and {:g} times that "
      "on any one frame.",
      figure(verification.rms_value), figure(verification.max_error), search::frame_allowance)};
  if (const auto& gain = verification.speed.gain) {
    lines.push_back(
        fmt::format("It takes {} µs per atom on one thread, and is {:.2f} times as fast as after "
                    "plain compress.",
                    figure(gain->compressed), gain->over_plain()));
  }
  return lines;
}

std::string about_whole_model(double force_error) {
  return fmt::format(
      "Those figures are for one half of this long-range model. The forces of the whole change by "
      "{} eV/Å RMS.",
      figure(force_error));
}

std::string about_other_conditions(const search::Findings& findings) {
  return std::string(
             "These frames were made for the test, and the model never learnt from them. ") +
         (findings.guarded
              ? "Its guard gives every atom in unfamiliar surroundings to the original."
              : "It has no guard, so these errors are reported and not checked.");
}

}  // namespace dpsinter

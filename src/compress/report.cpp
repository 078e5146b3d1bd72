#include "compress/report.h"

#include <fmt/format.h>

#include "core/text.h"
#include "measure/errors_json.h"

namespace dpsinter {

namespace {

using Json = nlohmann::ordered_json;

// One line of the table.
struct Figure {
  const char* label;
  Errors Comparison::Side::*errors;
  ErrorSum Errors::*quantity;
  double (ErrorSum::*statistic)() const;

  const ErrorSum& sum(const Comparison::Side& side) const { return (side.*errors).*quantity; }
  double of(const Comparison::Side& side) const { return (sum(side).*statistic)(); }
};

constexpr auto from_original = &Comparison::Side::from_original;
constexpr auto from_labels = &Comparison::Side::from_labels;
constexpr std::array<Figure, 7> figures = {{
    {"energy error, RMS (eV/atom)", from_original, &Errors::energy_per_atom, &ErrorSum::rmse},
    {"energy error, mean shift (eV/atom)", from_original, &Errors::energy_per_atom,
     &ErrorSum::mean},
    {"force error, RMS (eV/Å)", from_original, &Errors::force, &ErrorSum::rmse},
    {"force error, largest (eV/Å)", from_original, &Errors::force, &ErrorSum::max},
    {"virial error, RMS (eV/atom)", from_original, &Errors::virial_per_atom, &ErrorSum::rmse},
    {"energy against labels, RMS (eV/atom)", from_labels, &Errors::energy_per_atom,
     &ErrorSum::rmse},
    {"force against labels, RMS (eV/Å)", from_labels, &Errors::force, &ErrorSum::rmse},
}};

Json side_to_json(const Comparison::Side& side, std::size_t bytes) {
  return {{"bytes", bytes},
          {"precision", name_of(side.precision)},
          {"microseconds_per_atom", 1e6 * side.seconds_per_atom},
          {"errors", to_json(side.from_original)},
          {"label_errors", to_json(side.from_labels)}};
}

std::string comparison_table(const Comparison& comparison, std::size_t bytes_before,
                             std::size_t bytes_after) {
  const Comparison::Side& before = comparison.before;
  const Comparison::Side& after = comparison.after;
  std::string text;
  const auto row = [&](std::string_view label, std::string_view left, std::string_view right) {
    text += fmt::format("{:<38}{:>12}{:>12}\n", label, left, right);
  };
  row("", "before", "after");
  row("precision", name_of(before.precision), name_of(after.precision));
  row("size", describe_bytes(bytes_before), describe_bytes(bytes_after));
  row("time per atom, one thread (µs)", fmt::format("{:.1f}", 1e6 * before.seconds_per_atom),
      fmt::format("{:.1f}", 1e6 * after.seconds_per_atom));
  for (const Figure& figure : figures) {
    if (figure.sum(after).count() == 0) continue;
    const auto number = [&](double value) {
      return value == 0 ? "0" : fmt::format("{:.{}e}", value, figure.errors == from_labels ? 4 : 1);
    };
    row(figure.label, number(figure.of(before)), number(figure.of(after)));
  }
  text += fmt::format(
      "\nMeasured on {} {}: {} atoms, with an RMS force of {:.3g} eV/Å.\n"
      "Errors are differences from the input model's own embedding, evaluated in float64.\n"
      "Both times are dpsinter's CPU time. The first is of the input as it is stored, with no "
      "tables added.\n",
      comparison.frames,
      comparison.on_probes ? "probe structures made for the purpose" : "frames of the data",
      comparison.atoms, comparison.rms_force);
  if (const auto& plain = comparison.plain_seconds_per_atom) {
    text += fmt::format("Plain compress gives {:.1f} µs, so the result is {:.2f} times as fast.\n",
                        1e6 * *plain, *plain / after.seconds_per_atom);
  }
  return comparison.on_probes ? text + "To measure on your own structures, add --data SYSTEM.\n"
                              : text;
}

}  // namespace

std::string to_text(const CompressReport& report) {
  std::string text = comparison_table(report.comparison, report.bytes_before, report.bytes_after);
  if (report.held_out)
    text += "The frames were held out or sampled apart, so the recipe never saw them.\n";
  if (!report.changed) {
    text += fmt::format("{} is already compressed in this way, so nothing changed.\n",
                        report.input.string());
  }
  return report.written ? text + fmt::format("Wrote {}\n", report.output.string()) : text;
}

std::string to_json_text(const CompressReport& report) {
  const Comparison& comparison = report.comparison;
  Json json = {{"input", report.input.string()},
               {"output", report.output.string()},
               {"changed", report.changed},
               {"measured_on", comparison.on_probes ? "probes" : "data"},
               {"frames", comparison.frames},
               {"atoms", comparison.atoms},
               {"rms_force", comparison.rms_force},
               {"before", side_to_json(comparison.before, report.bytes_before)},
               {"after", side_to_json(comparison.after, report.bytes_after)}};
  if (const auto& plain = comparison.plain_seconds_per_atom)
    json["plain_microseconds_per_atom"] = 1e6 * *plain;
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace dpsinter

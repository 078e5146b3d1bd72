#include <fmt/ranges.h>

#include "compress/report/sentences.h"
#include "compress/report/tables.h"
#include "core/text.h"

namespace dpsinter {
namespace {

// One line of the table.
struct ErrorRow {
  const char* label;
  Errors Comparison::Side::*errors;
  ErrorSum Errors::*quantity;
  double (ErrorSum::*statistic)() const;

  const ErrorSum& sum(const Comparison::Side& side) const { return (side.*errors).*quantity; }
  double of(const Comparison::Side& side) const { return (sum(side).*statistic)(); }
};

constexpr auto from_original = &Comparison::Side::from_original;
constexpr auto from_labels = &Comparison::Side::from_labels;
constexpr std::array<ErrorRow, 10> error_rows = {{
    {"energy error, RMS (eV/atom)", from_original, &Errors::energy_per_atom, &ErrorSum::rmse},
    {"energy error, mean shift (eV/atom)", from_original, &Errors::energy_per_atom,
     &ErrorSum::mean},
    {"force error, RMS (eV/Å)", from_original, &Errors::force, &ErrorSum::rmse},
    {"force error, largest (eV/Å)", from_original, &Errors::force, &ErrorSum::max},
    {"virial error, RMS (eV/atom)", from_original, &Errors::virial_per_atom, &ErrorSum::rmse},
    {"atomic error, RMS", from_original, &Errors::atomic_values, &ErrorSum::rmse},
    {"atomic error, largest", from_original, &Errors::atomic_values, &ErrorSum::max},
    {"global error, RMS", from_original, &Errors::values, &ErrorSum::rmse},
    {"energy against labels, RMS (eV/atom)", from_labels, &Errors::energy_per_atom,
     &ErrorSum::rmse},
    {"force against labels, RMS (eV/Å)", from_labels, &Errors::force, &ErrorSum::rmse},
}};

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
  for (const ErrorRow& line : error_rows) {
    if (line.sum(after).count() == 0) continue;
    const auto number = [&](double value) {
      return value == 0 ? "0" : fmt::format("{:.{}e}", value, line.errors == from_labels ? 4 : 1);
    };
    row(line.label, number(line.of(before)), number(line.of(after)));
  }
  text += fmt::format(
      "\nMeasured on {} {}: {} atoms, with an RMS {} of {:.3g}{}.\n"
      "Errors are differences from the input model's own embedding, evaluated in float64.\n"
      "Both times are dpsinter's CPU time. The first is of the input as it is stored, with no "
      "tables added.\n",
      comparison.frames,
      comparison.on_probes ? "probe structures made for the purpose" : "frames of the data",
      comparison.atoms, comparison.of_values ? "value" : "force", comparison.rms,
      comparison.of_values ? "" : " eV/Å");
  if (const auto& plain = comparison.plain_seconds_per_atom) {
    text += fmt::format("Plain compress gives {:.1f} µs, so the result is {:.2f} times as fast.\n",
                        1e6 * *plain, *plain / after.seconds_per_atom);
  }
  return comparison.on_probes ? text + "To measure on your own structures, add --data SYSTEM.\n"
                              : text;
}

std::string table_of_checks(const search::Findings& findings) {
  std::string text = fmt::format("{:<32}{:>11}{:>11}\n", "", "found", "limit");
  for (const search::Check& check : findings.checks) {
    text += fmt::format("{:<32}{:>11}{:>11}  {:<13}{}\n", check.name(), figure(check.value),
                        figure(check.limit), check.unit(), check.passed() ? "ok" : "FAILED");
  }
  return text;
}

// Each column is as wide as its widest cell. After the first `left` columns, cells are set right.
std::string aligned(const Table& table, std::size_t left = 1) {
  const auto width_of = [](const std::string& cell) {
    return static_cast<std::size_t>(
        std::ranges::count_if(cell, [](char c) { return (c & 0xc0) != 0x80; }));
  };
  std::vector<std::size_t> widths(table[0].size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text = "\n";
  for (const auto& row : table) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      line += (i < left ? row[i] + padding : padding + row[i]) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

// The JSON and the page have all systems, however many there are.
std::string tables_of_systems(std::vector<search::SystemErrors> systems) {
  constexpr std::size_t most_shown = 12;
  std::string more;
  if (systems.size() > most_shown) {
    more = fmt::format("These are the {} systems with the largest force errors, of {}.\n",
                       most_shown, systems.size());
    std::ranges::stable_sort(systems, std::greater(),
                             [](const auto& one) { return one.errors.force.rmse(); });
    systems.resize(most_shown);
  }
  return aligned(errors_table("system", systems)) + aligned(makeup_table("system", systems)) + more;
}

std::string paragraph(const std::vector<std::string>& lines) {
  return lines.empty() ? "" : fmt::format("\n{}\n", fmt::join(lines, "\n"));
}

std::string text_of(const Report& report, const Compression& compression) {
  std::string text =
      comparison_table(compression.comparison, compression.bytes_before, compression.bytes_after);
  if (compression.held_out)
    text += "The frames were held out or sampled apart, so the recipe never saw them.\n";
  if (!compression.changed)
    text += report.input + " is already compressed in this way, so nothing changed.\n";
  return report.written ? text + fmt::format("Wrote {}\n", report.output) : text;
}

std::string text_of(const Report& report, const Distillation& distillation) {
  return fmt::format("Wrote {}, whose RMS force error from the teacher is {} eV/Å on {} frames.\n",
                     report.output, figure(distillation.errors.force.rmse()), distillation.frames);
}

std::string text_of(const Report& report, const Verification& verification) {
  if (!verification.findings) return "";
  const search::Findings& findings = *verification.findings;
  std::string text = table_of_checks(findings);
  for (const std::string& warning : findings.warnings) text += "\nWarning: " + warning + "\n";
  text += paragraph(gains(verification));
  if (const auto& errors = findings.force_error_from_labels) {
    text += fmt::format("Force error against the data's labels: {} eV/Å, from {}.\n",
                        figure(errors->compressed), figure(errors->original));
  }
  text += tables_of_systems(findings.by_system) + paragraph(worst_places(findings));
  if (!findings.conditions.empty())
    text += aligned(errors_table("condition", findings.conditions)) +
            about_other_conditions(findings) + "\n";
  if (const auto& properties = verification.properties)
    text += aligned(properties_table(*properties));
  text +=
      paragraph(conditions(verification)) + aligned(provenance_table(verification.provenance), 2);
  if (const auto& record = verification.search; record && report.written) {
    text +=
        fmt::format("\nWrote {}: {}. The search tried {} model{} in {}.\n", report.output,
                    record->summary, record->candidates.size(),
                    record->candidates.size() == 1 ? "" : "s", describe_duration(record->seconds));
  }
  return text;
}

std::string text_of(const Report& report, const ValueVerification& verification) {
  const std::string text = aligned(values_table(verification)).substr(1) +
                           paragraph(about_values(verification)) +
                           aligned(provenance_table(verification.provenance), 2);
  return report.written
             ? text + fmt::format("\nWrote {}: {}.\n", report.output, verification.summary)
             : text;
}

}  // namespace

std::string to_text(const Report& report) {
  const std::string text =
      std::visit([&](const auto& evidence) { return text_of(report, evidence); }, report.evidence);
  return report.whole_force_error ? text + about_whole_model(*report.whole_force_error) + "\n"
                                  : text;
}

}  // namespace dpsinter

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "compress/report/page.h"
#include "compress/report/plot.h"
#include "compress/report/sentences.h"
#include "compress/report/tables.h"

namespace dpsinter::html {
namespace {

using enum Series::Style;

// The page plots the errors along this many systems at most, those with the most frames.
constexpr std::size_t most_plotted_systems = 8;

std::string verdict_section(const Report& report, const Verification& verification) {
  const bool passed = report.failure.empty();
  std::string html = element("h1", report.output) + element("p", "Checked against " + report.input);
  html += passed ? notice("passed", "Every check passed.") : notice("failed", report.failure);
  if (!verification.findings) return html;
  const search::Findings& findings = *verification.findings;
  for (const std::string& warning : findings.warnings) html += notice("warning", warning);
  Table rows = {{"check", "found", "limit", "unit", ""}};
  for (const search::Check& check : findings.checks) {
    rows.push_back({std::string(check.name()), figure(check.value), figure(check.limit),
                    std::string(check.unit()), check.passed() ? "passed" : "FAILED"});
  }
  html += table_of(rows);
  if (const auto& error = report.whole_force_error) html += element("p", about_whole_model(*error));
  for (const std::string& sentence : worst_places(findings)) html += element("p", sentence);
  for (const std::string& sentence : gains(verification)) html += element("p", sentence);
  return html;
}

std::string candidates_section(const SearchRecord& record, const Speed& speed) {
  Series refused{"refused", rings, grey}, admissible{"within budget", dots, blue};
  Series chosen{"chosen", star, orange};
  double slowest = HUGE_VAL;
  double fastest = 0;
  for (const SearchRecord::Candidate& candidate : record.candidates) {
    Series& series = candidate.chosen ? chosen : candidate.admissible ? admissible : refused;
    series.x.push_back(1e3 * candidate.force_error);
    series.y.push_back(speed.original / candidate.microseconds_per_atom);
    series.notes.push_back(candidate.summary);
    slowest = std::min(slowest, series.y.back());
    fastest = std::max(fastest, series.y.back());
  }
  const double budget = 1e3 * record.max_force_error;
  const Series limit{"budget", dashes, orange, {budget, budget}, {slowest, fastest}};
  return element("h2", "Candidates") +
         to_svg({"Speed against error",
                 {"RMS force error (meV/Å)", Axis::Scale::logarithmic},
                 {"times as fast as the original in dpsinter"},
                 {refused, admissible, limit, chosen},
                 720}) +
         element("p",
                 "These errors are on the frames that steered the search. A candidate left of the "
                 "line is refused if it fails another check. Point at one to see its sizes.");
}

std::string parity_plot(const std::string& title, const std::string& unit,
                        const search::Curves& points) {
  const auto [low, high] = std::ranges::minmax(points.original);
  return to_svg({title,
                 {"original (" + unit + ")"},
                 {"compressed (" + unit + ")"},
                 {{"", dashes, grey, {low, high}, {low, high}},
                  {"", dots, blue, points.original, points.compressed}}});
}

std::string errors_section(const search::Findings& findings) {
  Table rows = {{"element", "atoms", "RMS error", "largest", "worst case"}};
  for (const search::ElementErrors& entry : findings.elements) {
    const search::ElementErrors::Worst& worst = entry.worst;
    rows.push_back({entry.element, std::to_string(entry.atoms()), figure(entry.errors.rmse()),
                    figure(entry.errors.max()),
                    fmt::format("{:.5g} for {:.5g}, atom {} of frame {} in {}",
                                worst.force.compressed, worst.force.original, worst.atom,
                                worst.frame, findings.systems[worst.system])});
  }
  std::string html = element("h2", "Errors") +
                     parity_plot("Force components", "eV/Å", findings.force_parity) +
                     parity_plot("Energies", "eV/atom", findings.energy_parity) +
                     element("p", "Force components by element, in eV/Å:") + table_of(rows);
  if (const auto& errors = findings.force_error_from_labels) {
    html += element("p", fmt::format("Against the data's own labels the force error is {} eV/Å, "
                                     "and the original's is {}.",
                                     figure(errors->compressed), figure(errors->original)));
  }
  return html;
}

std::string trajectory_plots(const search::SystemErrors& system, bool guarded) {
  const auto plot = [&](const std::string& label, const std::vector<double>& values, double factor,
                        const char* colour) {
    Series series{"", values.size() > 50 ? line : dots, colour, std::vector<double>(values.size())};
    std::iota(series.x.begin(), series.x.end(), 0);
    for (const double value : values) series.y.push_back(factor * value);
    const Series zero{"", line, grey, {0, series.x.back()}, {0, 0}};
    return to_svg({system.name, {"frame"}, {label}, {zero, series}});
  };
  return "<div>" + plot("RMS force error (meV/Å)", system.force_by_frame, 1e3, blue) +
         (guarded ? plot("atoms on the original (%)", system.share_by_frame, 100, orange) : "") +
         "</div>";
}

std::string systems_section(const search::Findings& findings) {
  std::vector<search::SystemErrors> longest = findings.by_system;
  const auto frames = [](const search::SystemErrors& system) {
    return system.force_by_frame.size();
  };
  std::ranges::stable_sort(longest, std::greater(), frames);
  longest.resize(std::min(longest.size(), most_plotted_systems));
  std::string html = element("h2", "Systems") +
                     table_of(errors_table("system", findings.by_system), 2) +
                     table_of(makeup_table("system", findings.by_system));
  for (const search::SystemErrors& system : longest) {
    if (frames(system) > 1) html += trajectory_plots(system, findings.guarded);
  }
  if (findings.conditions.empty()) return html;
  return html + element("h2", "Other conditions") + element("p", about_other_conditions(findings)) +
         table_of(errors_table("condition", findings.conditions), 2) +
         table_of(makeup_table("condition", findings.conditions));
}

std::string properties_section(const Properties& properties) {
  const search::Curves frequencies = {properties.values.original.frequencies,
                                      properties.values.compressed.frequencies};
  return element("h2", "Crystal properties") + table_of(properties_table(properties)) +
         (frequencies.original.empty() ? ""
                                       : parity_plot("Phonon frequencies", "THz", frequencies));
}

std::string both_curves(const std::string& title, const std::vector<double>& across,
                        const search::Curves& curves, const Axis& x, const Axis& y) {
  return to_svg({title,
                 x,
                 y,
                 {{"original", line, blue, across, curves.original},
                  {"compressed", dashes, orange, across, curves.compressed}}});
}

std::string curves_section(const search::Findings& findings) {
  const Axis distance{"distance (Å)"};
  std::string html = element("h2", "Dimers");
  for (const search::Dimer& dimer : findings.dimers) {
    html += both_curves(pair_label(dimer.push) + (dimer.failures == 0 ? "" : ": FAILED"),
                        dimer.push.distance, dimer.push.values, distance,
                        {"force apart (eV/Å)", Axis::Scale::signed_log});
  }
  if (!findings.drift) return html;
  const search::Drift& drift = *findings.drift;
  html += element("h2", "Dynamics") + both_curves("Energy drift", drift.time, drift.energy,
                                                  {"time (ps)"}, {"conserved energy (meV/atom)"});
  for (const search::PairCurves& pair : drift.radial_distributions) {
    html += both_curves("Radial distribution of " + pair_label(pair), pair.distance, pair.values,
                        distance, {"g(r)"});
  }
  return html + element("p", "The runs are short, so the distributions differ by their noise.");
}

// Writes a JSON object on one line, with its name first and with spaces at which the line can wrap.
std::string object_text(const nlohmann::json& object) {
  if (!object.is_object()) return object.dump();
  std::vector<std::string> entries;
  for (const auto& [key, value] : object.items()) {
    entries.insert(key == "name" ? entries.begin() : entries.end(),
                   nlohmann::json(key).dump() + ": " + object_text(value));
  }
  return fmt::format("{{{}}}", fmt::join(entries, ", "));
}

// Gives each algorithm a line of its own.
std::string recipe_text(const std::string& json) {
  const nlohmann::json recipe = nlohmann::json::parse(json);
  std::string text = "{\"algorithms\": [";
  for (const nlohmann::json& algorithm : recipe["algorithms"])
    text += (text.back() == '[' ? "\n  " : ",\n  ") + object_text(algorithm);
  text += "\n]";
  if (recipe.contains("training")) text += ", \"training\": " + object_text(recipe["training"]);
  return text + "}";
}

std::string last_part(const std::string& path) {
  const std::filesystem::path normal = std::filesystem::path(path).lexically_normal();
  return (normal.has_filename() ? normal : normal.parent_path()).filename().string();
}

// Systems are numbered, since those of different folders often share a name.
void remove_folders(Verification& verification) {
  std::map<std::string, std::string> labels;
  const bool several = verification.systems.size() > 1;
  std::size_t number = 0;
  for (std::string& name : verification.systems) {
    const std::string label =
        several ? fmt::format("system {} ({})", ++number, last_part(name)) : last_part(name);
    labels[name] = label;
    labels[sampled_prefix + name] = sampled_prefix + label;
    name = label;
  }
  if (auto& findings = verification.findings) {
    for (std::string& name : findings->systems) name = labels[name];
    for (search::SystemErrors& system : findings->by_system) system.name = labels[system.name];
  }
}

void remove_folders(Report& report, Provenance& provenance) {
  for (std::string& word : provenance.command) {
    const std::size_t value = word.find('=') + 1;
    if (word.find('/') != std::string::npos)
      word = word.substr(0, word.find('/') < value ? 0 : value) + last_part(word);
  }
  if (const std::size_t at = report.failure.find(report.output); at != std::string::npos)
    report.failure.replace(at, report.output.size(), last_part(report.output));
  report.input = last_part(report.input);
  report.output = last_part(report.output);
}

std::string page_of_values(Report& report, ValueVerification& verification) {
  remove_folders(report, verification.provenance);
  for (ValueCheck& check : verification.checks) check.name = last_part(check.name);
  std::string html = element("h1", report.output) + element("p", "Checked against " + report.input);
  html += report.failure.empty() ? notice("passed", "Every check passed.")
                                 : notice("failed", "A check failed.");
  html += table_of(values_table(verification), 2);
  for (const std::string& sentence : about_values(verification)) html += element("p", sentence);
  if (const auto& error = report.whole_force_error) html += element("p", about_whole_model(*error));
  html += element("h2", "Recipe") + element("pre", recipe_text(verification.recipe));
  return page(html + table_of(provenance_table(verification.provenance), 0));
}

std::string page_of(Report& report) {
  if (auto* of_values = std::get_if<ValueVerification>(&report.evidence))
    return page_of_values(report, *of_values);
  auto& verification = std::get<Verification>(report.evidence);
  remove_folders(verification);
  remove_folders(report, verification.provenance);
  std::string html = verdict_section(report, verification);
  if (const auto& findings = verification.findings) html += systems_section(*findings);
  if (const auto& properties = verification.properties) html += properties_section(*properties);
  if (const auto& record = verification.search)
    html += candidates_section(*record, verification.speed);
  if (const auto& findings = verification.findings)
    html += errors_section(*findings) + curves_section(*findings);
  if (!verification.recipe.empty())
    html += element("h2", "Recipe") + element("pre", recipe_text(verification.recipe));
  html += element("h2", "Method") + "<ul>";
  for (const std::string& condition : conditions(verification)) html += element("li", condition);
  return page(html + "</ul>" + table_of(provenance_table(verification.provenance), 0));
}

}  // namespace
}  // namespace dpsinter::html

std::string dpsinter::to_html(Report report) { return html::page_of(report); }

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "compress/search/plot.h"
#include "compress/search/presentation.h"

namespace dpsinter::search {
namespace {

using enum Series::Style;
using Row = std::vector<std::string>;

constexpr const char* grey = "#777";
constexpr const char* blue = "#1f6fb2";
constexpr const char* orange = "#d95f02";

constexpr std::string_view page_start = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>dpsinter report</title>
<style>
body { font: 15px/1.5 sans-serif; color: #222; background: white; max-width: 920px;
       margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
svg { max-width: 100%; height: auto }
table { border-collapse: collapse }
th, td { text-align: left; padding: .25em 1.2em .25em 0; border-bottom: 1px solid #ddd }
pre { background: #f4f4f4; padding: 1em; overflow-x: auto }
.passed, .failed { padding: .7em 1em; background: #e6f4e6; border-left: 4px solid #2a7d2a }
.failed { background: #fbe9e7; border-color: #c62828 }
</style>
)";

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>\n", tag, escaped(text));
}

std::string table_of(const std::vector<Row>& rows) {
  std::string html = "<table>";
  for (const Row& row : rows) {
    html += "<tr>";
    for (const std::string& cell : row) html += element(&row == rows.data() ? "th" : "td", cell);
    html += "</tr>";
  }
  return html + "</table>\n";
}

std::string verdict_section(const Findings& findings) {
  std::string html = element("h1", findings["output"].get<std::string>()) +
                     element("p", "Checked against " + findings["input"].get<std::string>());
  const std::string verdict =
      findings["passed"] == true ? "Every check passed." : findings["failure"].get<std::string>();
  html += fmt::format("<p class=\"{}\">{}</p>\n", findings["passed"] == true ? "passed" : "failed",
                      escaped(verdict));
  if (!findings.contains("checks")) return html;
  std::vector<Row> rows = {{"check", "found", "limit", "unit", ""}};
  for (const Findings& check : findings["checks"]) {
    rows.push_back({check["name"], figure(check["value"]), figure(check["limit"]), check["unit"],
                    check["passed"] == true ? "passed" : "FAILED"});
  }
  html += table_of(rows);
  for (const std::string& sentence : worst_places(findings)) html += element("p", sentence);
  for (const std::string& sentence : gains(findings)) html += element("p", sentence);
  return html;
}

std::string candidates_section(const Findings& findings) {
  const double original = findings["speed"]["original"];
  Series refused{"refused", rings, grey}, admissible{"within budget", dots, blue};
  Series chosen{"chosen", star, orange};
  double slowest = HUGE_VAL;
  double fastest = 0;
  for (const Findings& candidate : findings["candidates"]) {
    Series& series = candidate["chosen"] == true       ? chosen
                     : candidate["admissible"] == true ? admissible
                                                       : refused;
    series.x.push_back(1e3 * candidate["force_error"].get<double>());
    series.y.push_back(original / candidate["microseconds_per_atom"].get<double>());
    series.notes.push_back(candidate["summary"]);
    slowest = std::min(slowest, series.y.back());
    fastest = std::max(fastest, series.y.back());
  }
  const double budget = 1e3 * findings["max_force_error"].get<double>();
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

std::string parity_plot(const std::string& title, const std::string& unit, const Findings& points) {
  const std::vector<double> original = points["original"];
  const auto [low, high] = std::ranges::minmax(original);
  return to_svg({title,
                 {"original (" + unit + ")"},
                 {"compressed (" + unit + ")"},
                 {{"", dashes, grey, {low, high}, {low, high}},
                  {"", dots, blue, original, points["compressed"]}}});
}

std::string errors_section(const Findings& findings) {
  std::vector<Row> rows = {{"element", "atoms", "RMS error", "largest", "worst case"}};
  for (const Findings& entry : findings["elements"]) {
    const Findings& worst = entry["worst"];
    rows.push_back({entry["element"], figure(entry["atoms"]), figure(entry["rmse"]),
                    figure(entry["max"]),
                    fmt::format("{:.5g} for {:.5g}, atom {} of frame {} in {}",
                                worst["compressed"].get<double>(), worst["original"].get<double>(),
                                figure(worst["atom"]), figure(worst["frame"]),
                                worst["system"].get<std::string>())});
  }
  std::string html = element("h2", "Errors") +
                     parity_plot("Force components", "eV/Å", findings["parity"]["force"]) +
                     parity_plot("Energies", "eV/atom", findings["parity"]["energy"]) +
                     element("p", "Force components by element, in eV/Å:") + table_of(rows);
  if (!findings.contains("force_error_from_labels")) return html;
  const Findings& errors = findings["force_error_from_labels"];
  return html + element("p", fmt::format("Against the data's own labels the force error is {} "
                                         "eV/Å, and the original's is {}.",
                                         figure(errors["compressed"]), figure(errors["original"])));
}

std::string both_curves(const std::string& title, const Findings& curves, const char* across,
                        const Axis& x, const Axis& y) {
  return to_svg({title,
                 x,
                 y,
                 {{"original", line, blue, curves[across], curves["original"]},
                  {"compressed", dashes, orange, curves[across], curves["compressed"]}}});
}

std::string curves_section(const Findings& findings) {
  const Axis distance{"distance (Å)"};
  std::string html = element("h2", "Dimers");
  for (const Findings& dimer : findings["dimers"]) {
    html += both_curves(pair_label(dimer) + (dimer["failures"] == 0 ? "" : ": FAILED"), dimer,
                        "distance", distance, {"force apart (eV/Å)", Axis::Scale::signed_log});
  }
  if (!findings.contains("drift")) return html;
  html += element("h2", "Dynamics") + both_curves("Energy drift", findings["drift"], "time",
                                                  {"time (ps)"}, {"conserved energy (meV/atom)"});
  for (const Findings& pair : findings.value("radial_distributions", Findings::array())) {
    html += both_curves("Radial distribution of " + pair_label(pair), pair, "distance", distance,
                        {"g(r)"});
  }
  return html + element("p", "The runs are short, so the distributions differ by their noise.");
}

std::string recipe_text(const Findings& recipe) {
  const auto dump = [](const Findings& part) {
    return part.dump(-1, ' ', false, Findings::error_handler_t::replace);
  };
  std::string text = "{\"algorithms\": [";
  for (const Findings& algorithm : recipe["algorithms"])
    text += (text.back() == '[' ? "\n  " : ",\n  ") + dump(algorithm);
  text += "\n]";
  if (recipe.contains("training")) text += ", \"training\": " + dump(recipe["training"]);
  return text + "}";
}

std::string last_part(const std::string& path) {
  const std::filesystem::path normal = std::filesystem::path(path).lexically_normal();
  return (normal.has_filename() ? normal : normal.parent_path()).filename().string();
}

// Systems are numbered, since those of different folders often share a name.
Findings without_folders(Findings findings) {
  std::map<std::string, std::string> labels;
  const bool several = findings["systems"].size() > 1;
  std::size_t number = 0;
  for (Findings& name : findings["systems"]) {
    const std::string path = name;
    const std::string label =
        several ? fmt::format("system {} ({})", ++number, last_part(path)) : last_part(path);
    labels[path] = label;
    labels[sampled_prefix + path] = sampled_prefix + label;
    name = label;
  }
  const auto relabel = [&](Findings& place) { place["system"] = labels[place["system"]]; };
  if (findings.contains("checks")) {
    for (Findings& part : findings["worst"]) relabel(part);
    for (Findings& entry : findings["elements"]) relabel(entry["worst"]);
  }
  const std::string output = findings["output"];
  if (findings.contains("failure")) {
    std::string failure = findings["failure"];
    if (const std::size_t at = failure.find(output); at != std::string::npos)
      findings["failure"] = failure.replace(at, output.size(), last_part(output));
  }
  findings["input"] = last_part(findings["input"]);
  findings["output"] = last_part(output);
  return findings;
}

}  // namespace

std::string to_html(const Findings& with_paths) {
  const Findings findings = without_folders(with_paths);
  std::string html = std::string(page_start) + verdict_section(findings);
  if (findings.contains("candidates")) html += candidates_section(findings);
  if (findings.contains("checks")) html += errors_section(findings) + curves_section(findings);
  if (findings.contains("recipe"))
    html += element("h2", "Recipe") + element("pre", recipe_text(findings["recipe"]));
  html += element("h2", "Conditions") + "<ul>";
  for (const std::string& condition : conditions(findings)) html += element("li", condition);
  for (const Findings& name : findings["systems"])
    html += element("li", "Frames: " + name.get<std::string>());
  return html + "</ul></html>\n";
}

}  // namespace dpsinter::search

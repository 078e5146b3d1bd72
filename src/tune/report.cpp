#include "tune/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "compress/report/page.h"
#include "compress/report/plot.h"
#include "compress/report/sentences.h"

namespace dpsinter::tune {
namespace {

using html::element;
using html::Series;

std::string verdict(const Record& record) {
  const auto over = std::ranges::count_if(record.checks, [&](const Record::Check& check) {
    return check.errors.budget_used(record.budget) > 1;
  });
  if (record.total.checks() == 0)
    return html::notice("warning", "No reduced model has been checked yet.");
  if (over == 0) return html::notice("passed", "Every check was within the budget.");
  return html::notice("warning",
                      fmt::format("{} of {} checks were over the budget. After each, the run went "
                                  "back to the original at once.",
                                  over, record.total.checks()));
}

Table totals(const Record& record) {
  const Tally& total = record.total;
  return {
      {"", "found", "unit"},
      {"budget for the RMS force error", figure(record.budget.force), "eV/Å"},
      {"RMS force error", figure(total.force_error()), "eV/Å"},
      {"limit for one force component", figure(largest_allowance * record.budget.force), "eV/Å"},
      {"largest error of a force component", figure(total.largest_error()), "eV/Å"},
      {"atom-steps on the original", figure(100 * total.steps().share_on_original()), "%"},
      {"speed against the original", figure(total.steps().gain()), "times"},
      {"checks", std::to_string(total.checks()), ""},
      {"switches", std::to_string(total.switches()), ""}};
}

// `limit` is drawn as a line unless it is zero.
template <typename Value>
std::string plot(const Record& record, const std::string& title, const std::string& unit,
                 double limit, Value value) {
  Series found{"", Series::Style::dots, html::blue};
  for (const Record::Check& check : record.checks) {
    found.x.push_back(static_cast<double>(check.step));
    found.y.push_back(value(check));
    found.notes.push_back(fmt::format("step {}: {} {}, on {} atoms", check.step,
                                      figure(value(check)), unit, check.atoms));
  }
  const auto [first, last] = std::ranges::minmax(found.x);
  std::vector<Series> series = {{"", Series::Style::line, html::grey, {first, last}, {0, 0}},
                                found};
  if (limit > 0)
    series.push_back(
        {"budget", Series::Style::dashes, html::orange, {first, last}, {limit, limit}});
  return html::to_svg({title, {"step"}, {unit}, series});
}

std::string checks_section(const Record& record) {
  using Check = Record::Check;
  const Budget& budget = record.budget;
  return element("h2", "Checks") +
         plot(record, "RMS force error", "meV/Å", 1e3 * budget.force,
              [](const Check& check) { return 1e3 * check.errors.force; }) +
         plot(record, "Atoms on the original", "%", 0,
              [](const Check& check) { return 100 * check.share_on_original; }) +
         plot(record, "Energy error", "meV per atom", 1e3 * budget.energy,
              [](const Check& check) { return 1e3 * std::abs(check.errors.energy); }) +
         plot(record, "RMS stress error", "meV/Å³", 1e3 * budget.stress,
              [](const Check& check) { return 1e3 * check.errors.stress; });
}

Table switches_table(const Record& record) {
  Table table = {{"step", "to", "because", "force error (eV/Å)", "jump in energy (eV/atom)"}};
  for (const Record::Switch& change : record.switches) {
    table.push_back({std::to_string(change.step), change.model, change.reason,
                     figure(change.force_error), figure(change.energy_jump)});
  }
  return table;
}

}  // namespace

std::string to_html(const Record& record, const std::string& model, const Provenance& provenance) {
  std::string body =
      element("h1", "A tuned run of " + model) + verdict(record) + html::table_of(totals(record));
  if (!record.checks.empty()) body += checks_section(record);
  if (!record.switches.empty())
    body += element("h2", "Switches") + html::table_of(switches_table(record));
  body +=
      element("h2", "Method") +
      element("p",
              "A check runs the original and the reduced model on the atoms of one step: on all "
              "of a small system, or on a box around a random atom of a large one. In the RMS "
              "error of the run, each step counts with the checks around it. The speed is "
              "that of the model's share of a step, with all checks and tuning.");
  return html::page(body + html::table_of(provenance_table(provenance), 0));
}

}  // namespace dpsinter::tune

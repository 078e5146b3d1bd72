#include <fmt/ranges.h>

#include "compress/search/presentation.h"
#include "core/text.h"

namespace dpsinter::search {

std::string figure(const Findings& value) {
  const double number = value.get<double>();
  if (value.is_number_integer()) return value.dump();
  if (!std::isfinite(number)) return "collapsed";
  return std::abs(number) >= 1000 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

std::string pair_label(const Findings& curves) {
  return curves["pair"][0].get<std::string>() + "–" + curves["pair"][1].get<std::string>();
}

std::string failed_checks(const Findings& findings) {
  std::vector<std::string> failed;
  for (const Findings& check : findings.at("checks")) {
    if (check["passed"] == true) continue;
    failed.push_back(fmt::format("{} ({} {}, limit {})", check["name"].get<std::string>(),
                                 figure(check["value"]), check["unit"].get<std::string>(),
                                 figure(check["limit"])));
  }
  return fmt::format("{}", fmt::join(failed, " and "));
}

std::vector<std::string> worst_places(const Findings& findings) {
  std::vector<std::string> lines;
  if (!findings.contains("worst")) return lines;
  for (const auto& [kind, part] : findings["worst"].items()) {
    const std::size_t first = part["first_frame"];
    const std::size_t count = part["frames"];
    std::string place = part["system"];
    if (kind != "system") {
      place += count == 1 ? fmt::format(", frame {}", first)
                          : fmt::format(", frames {} to {}", first, first + count - 1);
    }
    lines.push_back(fmt::format("The worst {} is {}, with {} eV/Å and {} eV/atom.", kind, place,
                                figure(part["force"]), figure(part["energy"])));
  }
  return lines;
}

std::vector<std::string> gains(const Findings& findings) {
  const Findings& speed = findings["speed"];
  if (!speed.contains("compressed")) return {};
  std::vector<std::string> lines = {
      fmt::format("Time per atom: {} µs, from {} µs, so {:.1f} times as fast.",
                  figure(speed["compressed"]), figure(speed["original"]),
                  speed["original"].get<double>() / speed["compressed"].get<double>()),
      fmt::format("Plain compress, in {}, gives {} µs, so the gain over that is {:.2f} times.",
                  speed["plain_precision"].get<std::string>(), figure(speed["plain"]),
                  speed["gain_over_plain"].get<double>())};
  if (findings.contains("unreduced_because")) {
    lines.push_back(fmt::format("The model is unreduced, as from plain compress, because {}.",
                                findings["unreduced_because"].get<std::string>()));
  }
  return lines;
}

std::vector<std::string> conditions(const Findings& findings) {
  std::vector<std::string> lines;
  if (findings.contains("checks")) {
    lines.push_back(fmt::format(
        "Errors are RMS differences from the original in float64, on {} frames with {} atoms and "
        "an RMS force of {} eV/Å: {}.",
        figure(findings["frames"]), figure(findings["atoms"]), figure(findings["rms_force"]),
        findings["checked_on"].get<std::string>()));
    lines.push_back(
        fmt::format("Two lone atoms must be pushed apart wherever the original pushes by over {} "
                    "eV/Å, from 0.7 "
                    "of their shortest distance.",
                    figure(findings["least_push"])));
    if (findings.contains("unchecked_elements")) {
      lines.push_back(fmt::format(
          "No frame has {}, so nothing about that is checked.",
          fmt::join(findings["unchecked_elements"].get<std::vector<std::string>>(), ", ")));
    }
    for (const Findings& dimer : findings["dimers"]) {
      if (dimer["seen"] == true) continue;
      lines.push_back(fmt::format(
          "No frame has {} within the cutoff, so only its dimer is checked.", pair_label(dimer)));
    }
  }
  if (findings.contains("drift")) {
    const Findings& drift = findings["drift"];
    lines.push_back(fmt::format(
        "Drift is over {} steps of {} fs without a thermostat, with {} atoms from {} K. The "
        "original's is {} meV/atom/ps.",
        figure(drift["steps"]), figure(drift["timestep"]), figure(drift["atoms"]),
        figure(drift["temperature"]), figure(drift["original_rate"])));
  }
  lines.push_back(fmt::format(
      "Times are dpsinter's CPU time, on one thread ({}) with {} atoms. The original has "
      "tables in its own {}.",
      findings["speed"]["instruction_set"].get<std::string>(), figure(findings["speed"]["atoms"]),
      findings["speed"]["original_precision"].get<std::string>()));
  lines.emplace_back(
      "The errors hold for conditions like these. Check others with dpsinter verify.");
  return lines;
}

std::string to_text(const Findings& findings) {
  std::string text;
  if (findings.contains("checks")) {
    text += fmt::format("{:<24}{:>11}{:>11}\n", "", "found", "limit");
    for (const Findings& check : findings["checks"]) {
      text +=
          fmt::format("{:<24}{:>11}{:>11}  {:<13}{}\n", check["name"].get<std::string>(),
                      figure(check["value"]), figure(check["limit"]),
                      check["unit"].get<std::string>(), check["passed"] == true ? "ok" : "FAILED");
    }
    text += fmt::format("\n{}\n", fmt::join(worst_places(findings), "\n"));
  }
  if (const auto lines = gains(findings); !lines.empty())
    text += fmt::format("\n{}\n", fmt::join(lines, "\n"));
  if (findings.contains("force_error_from_labels")) {
    const Findings& errors = findings["force_error_from_labels"];
    text += fmt::format("Force error against the data's labels: {} eV/Å, from {}.\n",
                        figure(errors["compressed"]), figure(errors["original"]));
  }
  if (!findings.contains("checks")) return text;
  text += fmt::format("\n{}\n", fmt::join(conditions(findings), "\n"));
  if (findings.value("written", false)) {
    text +=
        fmt::format("\nWrote {}: {}. The search tried {} models in {}.\n",
                    findings["output"].get<std::string>(), findings["summary"].get<std::string>(),
                    findings["candidates"].size(), describe_duration(findings["seconds"]));
  }
  return text;
}

}  // namespace dpsinter::search

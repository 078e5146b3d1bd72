#include "compress/report/tables.h"

#include "core/text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "compress/report/sentences.h"

namespace dpsinter {
namespace {

// Smaller constants than this, in GPa, are zero by symmetry.
constexpr double least_elastic_constant = 0.5;

std::string range_text(const std::optional<search::Range>& range) {
  if (!range) return "–";
  const std::string least = figure(range->least);
  return least == figure(range->most) ? least : least + " to " + figure(range->most);
}

// The word comes back as a shell would need it.
std::string typed_word(const std::string& word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./=:,+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return !word.empty() && std::ranges::all_of(word, plain) ? word : shell_word(word);
}

}  // namespace

Table errors_table(const std::string& kind, const std::vector<search::SystemErrors>& systems) {
  Table table = {
      {kind, "frames", "force", "worst frame", "largest", "energy", "stress", "on the original"},
      {"", "", "meV/Å", "meV/Å", "meV/Å", "meV/atom", "MPa", "% of atoms"}};
  for (const search::SystemErrors& system : systems) {
    const Errors& errors = system.errors;
    table.push_back(
        {system.name, std::to_string(system.force_by_frame.size()),
         figure(1e3 * errors.force.rmse()), figure(1e3 * std::ranges::max(system.force_by_frame)),
         figure(1e3 * errors.force.max()), figure(1e3 * errors.energy_per_atom.rmse()),
         errors.stress.count() > 0 ? figure(1e3 * gigapascals * errors.stress.rmse()) : "–",
         figure(100 * system.guard_use.share())});
  }
  return table;
}

Table makeup_table(const std::string& kind, const std::vector<search::SystemErrors>& systems) {
  Table table = {{kind, "atoms in a frame", "density (g/cm³)", "pressure (GPa)"}};
  for (const search::SystemErrors& system : systems) {
    std::vector<std::string> counts;
    for (const auto& [element, count] : system.makeup.atoms)
      counts.push_back(range_text(count) + " " + element);
    table.push_back({system.name, fmt::format("{}", fmt::join(counts, ", ")),
                     range_text(system.makeup.density), range_text(system.makeup.pressure)});
  }
  return table;
}

Table values_table(const ValueVerification& verification) {
  Table table = {
      {"frames of", "frames", "atomic", "worst frame", "largest", "global", "on the original", ""},
      {"", "", "RMS error", "RMS error", "error", "RMS error", "% of atoms", ""}};
  for (const ValueCheck& check : verification.checks) {
    table.push_back({check.name, std::to_string(check.frames),
                     figure(check.errors.atomic_values.rmse()), figure(check.worst_frame),
                     figure(check.errors.atomic_values.max()), figure(check.errors.values.rmse()),
                     figure(100 * check.share_on_original),
                     check.share_of_limit <= 1 ? "ok" : "FAILED"});
  }
  return table;
}

Table properties_table(const Properties& properties) {
  const CrystalProperties& original = properties.values.original;
  const CrystalProperties& compressed = properties.values.compressed;
  Table table = {{"property", "original", "compressed", "difference", "unit"}};
  const auto add_row = [&](const std::string& name, const char* unit, int digits, auto value_of) {
    const double first = value_of(original);
    const double second = value_of(compressed);
    table.push_back({name, fmt::format("{:.{}f}", first, digits),
                     fmt::format("{:.{}f}", second, digits), fmt::format("{:+.1e}", second - first),
                     unit});
  };
  for (std::size_t i = 0; i < 3; ++i)
    add_row(fmt::format("cell length {}", "abc"[i]), "Å", 4,
            [&](auto& of) { return of.lengths[i]; });
  for (std::size_t i = 0; i < 3; ++i) {
    add_row(fmt::format("cell angle {}", std::array{"α", "β", "γ"}[i]), "degrees", 3,
            [&](auto& of) { return of.angles[i]; });
  }
  add_row("energy", "eV/atom", 5, [](auto& of) { return of.energy_per_atom; });
  for (std::size_t i = 0; i < 6; ++i) {
    for (std::size_t j = i; j < 6; ++j) {
      const auto constant = [&](auto& of) { return (of.elastic[i][j] + of.elastic[j][i]) / 2; };
      if (std::max(std::abs(constant(original)), std::abs(constant(compressed))) >
          least_elastic_constant)
        add_row(fmt::format("elastic constant C{}{}", i + 1, j + 1), "GPa", 1, constant);
    }
  }
  for (const auto& vacancy : original.vacancy_energies) {
    add_row("vacancy energy of " + properties.elements[vacancy.first], "eV", 4,
            [&](auto& of) { return of.vacancy_energies.at(vacancy.first); });
  }
  const std::size_t modes = original.frequencies.size();
  if (modes == 0) return table;
  add_row("lowest phonon", "THz", 3, [](auto& of) { return of.frequencies.front(); });
  add_row("median phonon", "THz", 3, [&](auto& of) { return of.frequencies[modes / 2]; });
  add_row("highest phonon", "THz", 3, [](auto& of) { return of.frequencies.back(); });
  return table;
}

Table provenance_table(const Provenance& provenance) {
  std::vector<std::string> words(provenance.command.size());
  std::ranges::transform(provenance.command, words.begin(), typed_word);
  Table table = {{"version", "dpsinter " + provenance.version},
                 {"command", fmt::format("{}", fmt::join(words, " "))},
                 {"CPU", provenance.cpu},
                 {"original's SHA-256", provenance.original_sha256}};
  if (!provenance.compressed_sha256.empty())
    table.push_back({"result's SHA-256", provenance.compressed_sha256});
  return table;
}

}  // namespace dpsinter

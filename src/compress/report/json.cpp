#include "compress/report/report.h"
#include "measure/errors_json.h"

namespace dpsinter {
namespace {

using OrderedJson = nlohmann::ordered_json;

template <typename T>
OrderedJson with_both(OrderedJson json, const search::Both<T>& both) {
  json["original"] = both.original;
  json["compressed"] = both.compressed;
  return json;
}

OrderedJson json_of(const Comparison::Side& side, std::size_t bytes) {
  return {{"bytes", bytes},
          {"precision", name_of(side.precision)},
          {"microseconds_per_atom", 1e6 * side.seconds_per_atom},
          {"errors", to_json(side.from_original)},
          {"label_errors", to_json(side.from_labels)}};
}

OrderedJson json_of(const search::PairCurves& curves) {
  return with_both({{"pair", curves.pair}, {"distance", curves.distance}}, curves.values);
}

OrderedJson json_of(const Speed& speed) {
  OrderedJson json = {{"atoms", speed.atoms},
                      {"instruction_set", speed.instruction_set},
                      {"original_precision", name_of(speed.original_precision)},
                      {"original", speed.original}};
  if (const auto& gain = speed.gain) {
    json["plain_precision"] = name_of(gain->plain_precision);
    json["plain"] = gain->plain;
    json["compressed"] = gain->compressed;
    json["gain_over_plain"] = gain->over_plain();
  }
  return json;
}

OrderedJson json_of(const std::optional<search::Range>& range) {
  return range ? OrderedJson{range->least, range->most} : OrderedJson();
}

OrderedJson json_of(const std::vector<search::SystemErrors>& systems) {
  OrderedJson list = OrderedJson::array();
  for (const search::SystemErrors& system : systems) {
    OrderedJson composition;
    for (const auto& [element, count] : system.makeup.atoms) composition[element] = json_of(count);
    list.push_back({{"name", system.name},
                    {"composition", composition},
                    {"density", json_of(system.makeup.density)},
                    {"pressure", json_of(system.makeup.pressure)},
                    {"errors", to_json(system.errors)},
                    {"share_on_original", system.guard_use.share()},
                    {"force_error_by_frame", system.force_by_frame},
                    {"share_on_original_by_frame", system.share_by_frame}});
  }
  return list;
}

OrderedJson json_of(const CrystalProperties& crystal, const std::vector<std::string>& elements) {
  OrderedJson vacancies;
  for (const auto& [type, energy] : crystal.vacancy_energies) vacancies[elements[type]] = energy;
  return {{"cell_lengths", crystal.lengths},
          {"cell_angles", crystal.angles},
          {"energy_per_atom", crystal.energy_per_atom},
          {"elastic_constants", crystal.elastic},
          {"supercell_atoms", crystal.supercell_atoms},
          {"vacancy_energies", vacancies},
          {"phonon_frequencies", crystal.frequencies}};
}

OrderedJson json_of(const Provenance& provenance) {
  return {{"version", provenance.version},
          {"command", provenance.command},
          {"cpu", provenance.cpu},
          {"original_sha256", provenance.original_sha256},
          {"compressed_sha256", provenance.compressed_sha256}};
}

void add_checks(const search::Findings& findings, OrderedJson& json) {
  for (const search::Check& check : findings.checks) {
    json["checks"].push_back({{"id", check.id()},
                              {"name", check.name()},
                              {"value", check.value},
                              {"limit", check.limit},
                              {"unit", check.unit()},
                              {"passed", check.passed()}});
    const search::Part* part = findings.part_of(check);
    if (part == nullptr) continue;
    json["worst"][std::string(check.id())] = {{"system", findings.systems[part->system]},
                                              {"first_frame", part->first},
                                              {"frames", part->frames},
                                              {"force", part->force},
                                              {"energy", part->energy},
                                              {"stress", part->stress}};
  }
}

void add_errors(const search::Findings& findings, OrderedJson& json) {
  json["frames"] = findings.frames;
  json["atoms"] = findings.atoms;
  json["rms_force"] = findings.rms_force;
  json["errors"] = to_json(findings.errors);
  json["guarded"] = findings.guarded;
  json["by_system"] = json_of(findings.by_system);
  json["conditions"] = json_of(findings.conditions);
  json["warnings"] = findings.warnings;
  if (const auto& errors = findings.force_error_from_labels)
    json["force_error_from_labels"] = with_both({}, *errors);
  for (const search::ElementErrors& element : findings.elements) {
    const search::ElementErrors::Worst& worst = element.worst;
    const OrderedJson place = {
        {"system", findings.systems[worst.system]}, {"frame", worst.frame}, {"atom", worst.atom}};
    json["elements"].push_back({{"element", element.element},
                                {"atoms", element.atoms()},
                                {"rmse", element.errors.rmse()},
                                {"max", element.errors.max()},
                                {"worst", with_both(place, worst.force)}});
  }
  if (!findings.unchecked_elements.empty())
    json["unchecked_elements"] = findings.unchecked_elements;
  json["parity"] = {{"force", with_both({}, findings.force_parity)},
                    {"energy", with_both({}, findings.energy_parity)}};
}

void add_curves(const search::Findings& findings, OrderedJson& json) {
  for (const search::Dimer& dimer : findings.dimers) {
    OrderedJson entry = json_of(dimer.push);
    entry["seen"] = dimer.seen;
    entry["failures"] = dimer.failures;
    json["dimers"].push_back(entry);
  }
  json["least_push"] = findings.least_push;
  if (!findings.drift) return;
  const search::Drift& drift = *findings.drift;
  json["drift"] = with_both({{"temperature", drift.temperature},
                             {"timestep", drift.timestep},
                             {"steps", drift.steps},
                             {"atoms", drift.atoms},
                             {"original_rate", drift.original_rate},
                             {"noise", drift.noise},
                             {"time", drift.time}},
                            drift.energy);
  for (const search::PairCurves& curves : drift.radial_distributions)
    json["radial_distributions"].push_back(json_of(curves));
}

void add_search(const SearchRecord& record, OrderedJson& json) {
  if (!record.unreduced_because.empty()) json["unreduced_because"] = record.unreduced_because;
  if (!record.summary.empty()) json["summary"] = record.summary;
  json["max_force_error"] = record.max_force_error;
  for (const SearchRecord::Candidate& candidate : record.candidates) {
    json["candidates"].push_back({{"summary", candidate.summary},
                                  {"microseconds_per_atom", candidate.microseconds_per_atom},
                                  {"force_error", candidate.force_error},
                                  {"admissible", candidate.admissible},
                                  {"chosen", candidate.chosen}});
  }
  json["seconds"] = record.seconds;
}

OrderedJson json_of(const Report& report, const Compression& compression) {
  const Comparison& comparison = compression.comparison;
  OrderedJson json = {{"input", report.input},
                      {"output", report.output},
                      {"changed", compression.changed},
                      {"measured_on", comparison.on_probes ? "probes" : "data"},
                      {"frames", comparison.frames},
                      {"atoms", comparison.atoms},
                      {comparison.of_values ? "rms_value" : "rms_force", comparison.rms},
                      {"before", json_of(comparison.before, compression.bytes_before)},
                      {"after", json_of(comparison.after, compression.bytes_after)}};
  if (const auto& plain = comparison.plain_seconds_per_atom)
    json["plain_microseconds_per_atom"] = 1e6 * *plain;
  return json;
}

OrderedJson json_of(const Report& report, const Distillation& distillation) {
  return {{"output", report.output},
          {"frames", distillation.frames},
          {"errors", to_json(distillation.errors)}};
}

OrderedJson json_of(const Report& report, const Verification& verification) {
  OrderedJson json = {{"input", report.input}, {"output", report.output}};
  if (verification.search) json["written"] = report.written;
  if (const auto& findings = verification.findings) {
    add_checks(*findings, json);
    add_errors(*findings, json);
    add_curves(*findings, json);
  }
  if (const auto& properties = verification.properties) {
    json["properties"] = {
        {"original", json_of(properties->values.original, properties->elements)},
        {"compressed", json_of(properties->values.compressed, properties->elements)}};
  }
  json["provenance"] = json_of(verification.provenance);
  json["checked_on"] = verification.checked_on;
  json["speed"] = json_of(verification.speed);
  json["systems"] = verification.systems;
  if (!verification.recipe.empty()) json["recipe"] = OrderedJson::parse(verification.recipe);
  if (const auto& record = verification.search) add_search(*record, json);
  json["passed"] = report.failure.empty();
  if (!report.failure.empty()) json["failure"] = report.failure;
  return json;
}

OrderedJson json_of(const Report& report, const ValueVerification& verification) {
  OrderedJson json = {{"input", report.input},
                      {"output", report.output},
                      {"written", report.written},
                      {"max_error", verification.max_error},
                      {"rms_value", verification.rms_value}};
  for (const ValueCheck& check : verification.checks) {
    json["checks"].push_back({{"frames_of", check.name},
                              {"frames", check.frames},
                              {"errors", to_json(check.errors)},
                              {"worst_frame", check.worst_frame},
                              {"share_on_original", check.share_on_original},
                              {"share_of_limit", check.share_of_limit}});
  }
  json["speed"] = json_of(verification.speed);
  json["summary"] = verification.summary;
  json["recipe"] = OrderedJson::parse(verification.recipe);
  json["provenance"] = json_of(verification.provenance);
  json["passed"] = report.failure.empty();
  if (!report.failure.empty()) json["failure"] = report.failure;
  return json;
}

}  // namespace

std::string to_json_text(const Report& report) {
  OrderedJson json =
      std::visit([&](const auto& evidence) { return json_of(report, evidence); }, report.evidence);
  if (report.whole_force_error) json["whole_force_error"] = *report.whole_force_error;
  return json.dump(2, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

}  // namespace dpsinter

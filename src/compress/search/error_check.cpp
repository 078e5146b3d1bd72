#include <algorithm>

#include "compress/calibration.h"
#include "compress/search/checks.h"
#include "core/error.h"
#include "core/progress.h"
#include "measure/errors_json.h"

namespace dpsinter::search {
namespace {

constexpr std::size_t parity_points = 2000;

// An even sample of pairs of values.
class Parity {
 public:
  explicit Parity(std::size_t total) : stride_((total / parity_points) | 1) {}

  void add(double original, double compressed) {
    if (seen_++ % stride_ != 0) return;
    points["original"].push_back(original);
    points["compressed"].push_back(compressed);
  }

  Findings points;

 private:
  std::size_t stride_;
  std::size_t seen_ = 0;
};

}  // namespace

ErrorCheck::ErrorCheck(Evaluator& original, Systems systems, const Budget& budget)
    : systems_(std::move(systems)), budget_(budget) {
  Result result;
  Progress progress("running the original", count_frames(systems_));
  for (const System& system : systems_) {
    expected_.emplace_back();
    for (std::size_t i = 0; i < system.frames.size(); ++i) {
      compute_frame(original, system, i, result);
      expected_.back().push_back(as_labels(result));
      original_from_labels_.add(system.frames[i], system.frames[i].labels, result);
      for (std::size_t k = 0; k < result.forces.size(); ++k) {
        if (system.frames[i].types[k / 3] != virtual_type) forces_.add(result.forces[k]);
      }
      has_stress_ = has_stress_ || !stress_of(system.frames[i].cell, result.virial).empty();
      progress.advance();
    }
  }
}

ErrorCheck::Measured ErrorCheck::measure(Evaluator& compressed) const {
  Errors errors;
  std::vector<std::vector<Errors>> by_frame(systems_.size());
  Result result;
  for (std::size_t s = 0; s < systems_.size(); ++s) {
    for (std::size_t i = 0; i < expected_[s].size(); ++i) {
      compute_frame(compressed, systems_[s], i, result);
      errors.add(systems_[s].frames[i], expected_[s][i], result);
      by_frame[s].emplace_back().add(systems_[s].frames[i], expected_[s][i], result);
    }
  }
  return {errors, worst_parts(systems_, by_frame, budget_)};
}

System ErrorCheck::failing_stretch(const WorstParts& worst) const {
  const double frame_share = worst.frame.share / frame_allowance;
  if (std::max(frame_share, worst.stretch.share) <= 1) return {};
  const Part& part = frame_share > worst.stretch.share ? worst.frame : worst.stretch;
  const System& system = systems_[part.system];
  const std::size_t length = std::min(stretch_frames, system.frames.size());
  const Frame* first = system.frames.data() + std::min(part.first, system.frames.size() - length);
  return {system.name, system.type_map, {first, first + length}};
}

void ErrorCheck::record_parts(const WorstParts& worst, Findings& findings) const {
  for (const auto& [id, part, limit] :
       {std::tuple("system", &worst.system, 1.0), std::tuple("stretch", &worst.stretch, 1.0),
        std::tuple("frame", &worst.frame, frame_allowance)}) {
    if (part->frames == 0) continue;
    record_check(findings, id, fmt::format("worst {}", id), part->share, limit, "budgets");
    findings["worst"][id] = {{"system", systems_[part->system].name},
                             {"first_frame", part->first},
                             {"frames", part->frames},
                             {"force", part->force},
                             {"energy", part->energy},
                             {"stress", part->stress}};
  }
}

WorstParts ErrorCheck::run(Evaluator& compressed, Findings& findings) const {
  const Model& model = compressed.model();
  Errors errors, from_labels;
  std::vector<std::vector<Errors>> by_frame(systems_.size());
  std::vector<ErrorSum> by_type(model.ntypes);
  std::vector<Findings> worst(model.ntypes);
  Parity forces(3 * count_atoms(systems_)), energies(count_frames(systems_));
  Result result;
  Progress progress("checking", count_frames(systems_));
  for (std::size_t s = 0; s < systems_.size(); ++s) {
    for (std::size_t i = 0; i < expected_[s].size(); ++i) {
      const Frame& frame = systems_[s].frames[i];
      const Labels& expected = expected_[s][i];
      compute_frame(compressed, systems_[s], i, result);
      errors.add(frame, expected, result);
      by_frame[s].emplace_back().add(frame, expected, result);
      from_labels.add(frame, frame.labels, result);
      progress.advance();
      const auto atoms = static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));
      energies.add(expected.energy.value_or(0) / atoms, result.energy / atoms);
      for (std::size_t k = 0; k < result.forces.size(); ++k) {
        const int type = frame.types[k / 3];
        if (type == virtual_type) continue;
        const double error = result.forces[k] - expected.forces[k];
        if (worst[type].is_null() || std::abs(error) > by_type[type].max()) {
          worst[type] = {{"system", systems_[s].name},
                         {"frame", i},
                         {"atom", k / 3},
                         {"original", expected.forces[k]},
                         {"compressed", result.forces[k]}};
        }
        by_type[type].add(error);
        forces.add(expected.forces[k], result.forces[k]);
      }
    }
  }
  record_check(findings, "force", "force error", errors.force.rmse(), budget_.force, "eV/Å");
  record_check(findings, "energy", "energy error", errors.energy_per_atom.rmse(), budget_.energy,
               "eV/atom");
  if (budget_.stress)
    record_check(findings, "stress", "stress error", errors.stress.rmse(), *budget_.stress,
                 "eV/Å³");
  const WorstParts parts = worst_parts(systems_, by_frame, budget_);
  record_parts(parts, findings);
  findings["frames"] = count_frames(systems_);
  findings["atoms"] = count_atoms(systems_);
  findings["rms_force"] = rms_force();
  findings["errors"] = to_json(errors);
  if (from_labels.force.count() > 0) {
    findings["force_error_from_labels"] = {{"original", original_from_labels_.force.rmse()},
                                           {"compressed", from_labels.force.rmse()}};
  }
  for (std::size_t type = 0; type < by_type.size(); ++type) {
    if (by_type[type].count() == 0) {
      findings["unchecked_elements"].push_back(element_name(model, type));
      continue;
    }
    findings["elements"].push_back({{"element", element_name(model, type)},
                                    {"atoms", by_type[type].count() / 3},
                                    {"rmse", by_type[type].rmse()},
                                    {"max", by_type[type].max()},
                                    {"worst", worst[type]}});
  }
  findings["parity"] = {{"force", forces.points}, {"energy", energies.points}};
  return parts;
}

}  // namespace dpsinter::search

#include <algorithm>

#include "compress/calibration.h"
#include "compress/search/checks.h"
#include "core/error.h"
#include "core/progress.h"

namespace dpsinter::search {
namespace {

constexpr std::size_t parity_points = 2000;

// An even sample of pairs of values.
class Parity {
 public:
  explicit Parity(std::size_t total) : stride_((total / parity_points) | 1) {}

  void add(double original, double compressed) {
    if (seen_++ % stride_ != 0) return;
    points.original.push_back(original);
    points.compressed.push_back(compressed);
  }

  Curves points;

 private:
  std::size_t stride_;
  std::size_t seen_ = 0;
};

}  // namespace

ErrorCheck::ErrorCheck(Evaluator& original, Systems systems, const Budget& budget)
    : systems_(std::move(systems)), budget_(budget) {
  Result result;
  original.take_overflow();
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
    makeups_.push_back(makeup_of(original.model(), system, expected_.back()));
  }
  if (const Overflow overflow = original.take_overflow(); overflow.overflowed_atoms > 0)
    overflow_ = describe_overflow(overflow, original.model());
}

ErrorCheck::Measured ErrorCheck::measure(Evaluator& compressed, const Visit& visit) const {
  Measured measured;
  std::vector<std::vector<Errors>> by_frame(systems_.size());
  Result result;
  for (std::size_t s = 0; s < systems_.size(); ++s) {
    SystemErrors& own = measured.systems.emplace_back(SystemErrors{systems_[s].name, makeups_[s]});
    for (std::size_t i = 0; i < expected_[s].size(); ++i) {
      const Frame& frame = systems_[s].frames[i];
      compute_frame(compressed, systems_[s], i, result);
      for (Errors* errors : {&measured.errors, &own.errors, &by_frame[s].emplace_back()})
        errors->add(frame, expected_[s][i], result);
      const GuardUse use{frame.real_atoms(), result.atoms_on_original};
      own.guard_use += use;
      own.force_by_frame.push_back(by_frame[s].back().force.rmse());
      own.share_by_frame.push_back(use.share());
      if (visit) visit(s, i, result);
    }
  }
  measured.worst = worst_parts(systems_, by_frame, budget_);
  return measured;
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

void ErrorCheck::add_checks(Findings& findings) const {
  using enum Check::Kind;
  std::vector<Check>& checks = findings.checks;
  checks.push_back({force, findings.errors.force.rmse(), budget_.force});
  checks.push_back({energy, findings.errors.energy_per_atom.rmse(), budget_.energy});
  if (has_stress_) checks.push_back({stress, findings.errors.stress.rmse(), budget_.stress});
  const WorstParts& worst = findings.worst;
  if (worst.system.frames > 0) checks.push_back({system, worst.system.share, 1});
  // A lone frame is a system, and is checked as one.
  const auto is_trajectory = [](const System& one) {
    return one.frames.size() > 1 && !is_sampled(one);
  };
  if (std::ranges::any_of(systems_, is_trajectory))
    checks.push_back({stretch, worst.stretch.share, 1});
  if (worst.frame.frames > 0) checks.push_back({frame, worst.frame.share, frame_allowance});
}

void ErrorCheck::run(Evaluator& compressed, Findings& findings) const {
  const Model& model = compressed.model();
  for (const System& system : systems_) findings.systems.push_back(system.name);
  findings.frames = count_frames(systems_);
  findings.atoms = count_atoms(systems_);
  findings.rms_force = rms_force();

  Errors from_labels;
  std::vector<ElementErrors> by_type(model.ntypes);
  Parity forces(3 * findings.atoms), energies(findings.frames);
  Progress progress("checking", findings.frames);
  const auto visit = [&](std::size_t system, std::size_t index, const Result& result) {
    const Frame& frame = systems_[system].frames[index];
    const Labels& expected = expected_[system][index];
    from_labels.add(frame, frame.labels, result);
    const auto atoms = static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));
    energies.add(expected.energy.value_or(0) / atoms, result.energy / atoms);
    for (std::size_t k = 0; k < result.forces.size(); ++k) {
      if (frame.types[k / 3] == virtual_type) continue;
      ElementErrors& element = by_type[frame.types[k / 3]];
      const double error = result.forces[k] - expected.forces[k];
      if (element.errors.count() == 0 || std::abs(error) > element.errors.max())
        element.worst = {system, index, k / 3, {expected.forces[k], result.forces[k]}};
      element.errors.add(error);
      forces.add(expected.forces[k], result.forces[k]);
    }
    progress.advance();
  };
  const Measured measured = measure(compressed, visit);

  findings.errors = measured.errors;
  findings.worst = measured.worst;
  findings.by_system = measured.systems;
  if (!overflow_.empty())
    findings.warnings.push_back(fmt::format(
        "The original's sel overflows, and its energy jumps where that happens: {}.", overflow_));
  findings.force_parity = forces.points;
  findings.energy_parity = energies.points;
  if (from_labels.force.count() > 0) {
    findings.force_error_from_labels =
        Both<double>{original_from_labels_.force.rmse(), from_labels.force.rmse()};
  }
  for (std::size_t type = 0; type < by_type.size(); ++type) {
    by_type[type].element = element_name(model, type);
    if (by_type[type].atoms() > 0) {
      findings.elements.push_back(by_type[type]);
    } else {
      findings.unchecked_elements.push_back(by_type[type].element);
    }
  }
  add_checks(findings);
}

}  // namespace dpsinter::search

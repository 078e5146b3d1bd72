#include "train/energy_loss.h"

#include <cmath>
#include <numeric>

namespace dpsinter::train {
namespace {

// One quantity over a batch.
class Term {
 public:
  // `delta` is Huber's, or 0 for a square.
  Term(const LossSettings::Prefactor& prefactor, double delta, const Stage& stage, double frames)
      : weight_((prefactor.limit + (prefactor.start - prefactor.limit) * stage.decay) / frames),
        delta_(delta) {}

  // Adds `share` of one frame's mean, whose square counts `gain` times. Returns the derivative.
  double add(double error, double share, double gain = 1) {
    square_ += share * error * error;
    frames_ += share;
    if (delta_ == 0) {
      total_ += weight_ * share * gain * error * error;
      return 2 * weight_ * share * gain * error;
    }
    const double slope = std::clamp(error, -delta_, delta_);
    total_ += weight_ * share * slope * (error - slope / 2);
    return weight_ * share * slope;
  }

  double total() const { return total_; }
  double rmse() const { return frames_ > 0 ? std::sqrt(square_ / frames_) : std::nan(""); }

 private:
  double weight_;
  double delta_;
  double square_ = 0;
  double frames_ = 0;
  double total_ = 0;
};

class EnergyLoss final : public Loss {
 public:
  explicit EnergyLoss(const LossSettings& settings) : settings_(settings) {}

  std::vector<std::string> names() const override {
    std::vector<std::string> found;
    if (settings_.energy.used()) found.emplace_back("rmse_e");
    if (settings_.atomic_energy.used()) found.emplace_back("rmse_ae");
    if (settings_.force.used()) found.emplace_back("rmse_f");
    if (settings_.virial.used()) found.emplace_back("rmse_v");
    if (settings_.generalized_force.used()) found.emplace_back("rmse_gf");
    return found;
  }

  Value evaluate(const Batch& batch, std::span<const Result> predicted,
                 const Stage& stage) const override {
    const auto frames = static_cast<double>(batch.size());
    const std::array<double, 3> delta = settings_.huber.value_or(std::array<double, 3>{});
    Terms terms{{settings_.energy, delta[0], stage, frames},
                {settings_.atomic_energy, delta[0], stage, frames},
                {settings_.force, delta[1], stage, frames},
                {settings_.virial, delta[2], stage, frames},
                {settings_.generalized_force, 0, stage, frames}};
    Value value;
    for (std::size_t index = 0; index < batch.size(); ++index)
      value.by_frame.push_back(add_frame(batch[index], predicted[index], terms));
    const auto report = [&](const LossSettings::Prefactor& prefactor, const Term& term) {
      value.total += term.total();
      if (prefactor.used()) value.errors.push_back(term.rmse());
    };
    report(settings_.energy, terms.energy);
    report(settings_.atomic_energy, terms.atomic_energy);
    report(settings_.force, terms.force);
    report(settings_.virial, terms.virial);
    report(settings_.generalized_force, terms.generalized_force);
    return value;
  }

 private:
  struct Terms {
    Term energy, atomic_energy, force, virial, generalized_force;
  };

  // A generalised force is the sum of the forces along the motion of one generalised coordinate.
  static void add_generalized_forces(const Example& example, const Result& result, Term& term,
                                     Sensitivity& by) {
    const std::vector<double>& labels = example.frame().labels.forces;
    const std::span<const double> motions = example.motions();
    const std::size_t count = labels.empty() ? 0 : motions.size() / labels.size();
    const auto motion = [&](std::size_t i, std::size_t q) {
      return example.frame().types[i / 3] == virtual_type ? 0 : motions[i * count + q];
    };
    for (std::size_t q = 0; q < count; ++q) {
      double error = 0;
      for (std::size_t i = 0; i < labels.size(); ++i)
        error += motion(i, q) * (result.forces[i] - labels[i]);
      const double slope = term.add(error, 1 / static_cast<double>(count));
      for (std::size_t i = 0; i < labels.size(); ++i) by.forces[i] += slope * motion(i, q);
    }
  }

  Sensitivity add_frame(const Example& example, const Result& result, Terms& terms) const {
    const Frame& frame = example.frame();
    const Labels& labels = frame.labels;
    const auto atoms = static_cast<double>(std::max<std::size_t>(frame.real_atoms(), 1));
    const double gain = settings_.intensive ? 1 : atoms;
    Sensitivity by(frame.size());
    if (labels.energy) {
      const std::span<const double> factors = example.energy_factors();
      const double error = weighted_energy(result, factors) - *labels.energy;
      const double slope = terms.energy.add(error / atoms, 1, gain) / atoms;
      if (factors.empty()) by.energy = slope;
      for (std::size_t atom = 0; atom < factors.size(); ++atom)
        by.atomic_energy[atom] = slope * factors[atom];
    }
    for (std::size_t i = 0; i < labels.virial.size(); ++i)
      by.virial[i] =
          terms.virial.add((result.virial[i] - labels.virial[i]) / atoms, 1.0 / 9, gain) / atoms;
    for (std::size_t atom = 0; atom < frame.size(); ++atom) {
      if (frame.types[atom] == virtual_type) continue;
      if (!labels.atomic_energy.empty()) {
        by.atomic_energy[atom] += terms.atomic_energy.add(
            result.atomic_energy[atom] - labels.atomic_energy[atom], 1 / atoms);
      }
      if (labels.forces.empty()) continue;
      const double* label = &labels.forces[3 * atom];
      const double unit = settings_.relative_force
                              ? norm({label[0], label[1], label[2]}) + *settings_.relative_force
                              : 1;
      for (std::size_t a = 0; a < 3; ++a) {
        by.forces[3 * atom + a] =
            terms.force.add((result.forces[3 * atom + a] - label[a]) / unit, 1 / (3 * atoms)) /
            unit;
      }
    }
    add_generalized_forces(example, result, terms.generalized_force, by);
    return by;
  }

  LossSettings settings_;
};

}  // namespace

double weighted_energy(const Result& result, std::span<const double> factors) {
  if (factors.empty()) return result.energy;
  return std::inner_product(factors.begin(), factors.end(), result.atomic_energy.begin(), 0.0);
}

std::unique_ptr<Loss> make_energy_loss(const LossSettings& settings) {
  return std::make_unique<EnergyLoss>(settings);
}

std::vector<std::string_view> missing_labels(const LossSettings& settings,
                                             const std::vector<System>& systems) {
  std::vector<std::string_view> missing;
  const auto check = [&](std::string_view name, LossSettings::Prefactor LossSettings::*term) {
    LossSettings alone;
    alone.*term = settings.*term;
    const auto in_frame = [&](const Frame& frame) { return uses(alone, frame.labels); };
    const auto in_system = [&](const System& one) {
      return std::ranges::any_of(one.frames, in_frame);
    };
    if ((settings.*term).used() && std::ranges::none_of(systems, in_system))
      missing.push_back(name);
  };
  check("energies", &LossSettings::energy);
  check("forces", &LossSettings::force);
  check("virials", &LossSettings::virial);
  check("atomic energies", &LossSettings::atomic_energy);
  return missing;
}

bool uses(const LossSettings& settings, const Labels& labels) {
  return (settings.energy.used() && labels.energy) ||
         ((settings.force.used() || settings.generalized_force.used()) && !labels.forces.empty()) ||
         (settings.virial.used() && !labels.virial.empty()) ||
         (settings.atomic_energy.used() && !labels.atomic_energy.empty());
}

}  // namespace dpsinter::train

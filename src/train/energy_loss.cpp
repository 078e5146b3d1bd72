#include "train/energy_loss.h"

#include <cmath>
#include <numeric>

namespace dpsinter::train {
namespace {

// One quantity over a batch.
class Term {
 public:
  // An error counts by its square, unless it counts by its size or by Huber's function.
  struct Form {
    bool absolute = false;
    double huber_delta = 0;
  };

  Term(const LossSettings::Prefactor& prefactor, Form form, const Stage& stage, double frames)
      : weight_((prefactor.limit + (prefactor.start - prefactor.limit) * stage.decay) / frames),
        form_(form) {}

  // Adds `share` of one frame's mean, whose square counts `gain` times. The `factor` multiplies it
  // in the learning curve too. Returns the derivative.
  double add(double error, double share, double gain = 1, double factor = 1) {
    shown_ += share * factor * (form_.absolute ? std::abs(error) : error * error);
    frames_ += share;
    const double weight = weight_ * share * factor;
    if (form_.absolute) {
      total_ += weight * std::abs(error);
      return error == 0 ? 0 : weight * std::copysign(1.0, error);
    }
    if (form_.huber_delta == 0) {
      total_ += weight * gain * error * error;
      return 2 * weight * gain * error;
    }
    const double slope = std::clamp(error, -form_.huber_delta, form_.huber_delta);
    total_ += weight * slope * (error - slope / 2);
    return weight * slope;
  }

  // Adds the length of the error as one value, and returns the derivatives by its components.
  Vec3 add_length(const Vec3& error, double share) {
    const double length = norm(error);
    const double slope = add(length, share);
    // An RMS error is still shown for one component.
    if (!form_.absolute) frames_ += 2 * share;
    return dpsinter::add(Vec3{}, error, length > 0 ? slope / length : 0);
  }

  double total() const { return total_; }
  // Returns the mean absolute error or the RMS error, as the form has it.
  double shown() const {
    if (frames_ == 0) return std::nan("");
    return form_.absolute ? shown_ / frames_ : std::sqrt(shown_ / frames_);
  }

 private:
  double weight_;
  Form form_;
  double shown_ = 0;
  double frames_ = 0;
  double total_ = 0;
};

class EnergyLoss final : public Loss {
 public:
  explicit EnergyLoss(const LossSettings& settings) : settings_(settings) {}

  std::vector<std::string> names() const override {
    std::vector<std::string> found;
    const std::string kind = settings_.absolute ? "mae_" : "rmse_";
    if (settings_.energy.used()) found.push_back(kind + "e");
    if (settings_.atomic_energy.used()) found.push_back(kind + "ae");
    if (settings_.force.used()) found.push_back(kind + "f");
    if (settings_.virial.used()) found.push_back(kind + "v");
    if (settings_.weighted_force.used()) found.push_back(kind + "pf");
    if (settings_.generalized_force.used()) found.emplace_back("rmse_gf");
    return found;
  }

  Value evaluate(const Batch& batch, std::span<const Result> predicted,
                 const Stage& stage) const override {
    const auto frames = static_cast<double>(batch.size());
    const std::array<double, 3> delta = settings_.huber.value_or(std::array<double, 3>{});
    const bool absolute = settings_.absolute;
    Terms terms{{settings_.energy, {absolute, delta[0]}, stage, frames},
                {settings_.atomic_energy, {absolute, delta[0]}, stage, frames},
                {settings_.force, {absolute, delta[1]}, stage, frames},
                {settings_.virial, {absolute, delta[2]}, stage, frames},
                {settings_.weighted_force, {absolute}, stage, frames},
                {settings_.generalized_force, {}, stage, frames}};
    Value value;
    for (std::size_t index = 0; index < batch.size(); ++index)
      value.by_frame.push_back(add_frame(batch[index], predicted[index], terms));
    const auto report = [&](const LossSettings::Prefactor& prefactor, const Term& term) {
      value.total += term.total();
      if (prefactor.used()) value.errors.push_back(term.shown());
    };
    report(settings_.energy, terms.energy);
    report(settings_.atomic_energy, terms.atomic_energy);
    report(settings_.force, terms.force);
    report(settings_.virial, terms.virial);
    report(settings_.weighted_force, terms.weighted_force);
    report(settings_.generalized_force, terms.generalized_force);
    return value;
  }

 private:
  struct Terms {
    Term energy, atomic_energy, force, virial, weighted_force, generalized_force;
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

  // `share` is the atom's part of its frame's mean. Returns the derivatives by its force.
  Vec3 add_force(const Example& example, const Result& result, std::size_t atom, double share,
                 Terms& terms) const {
    const double* label = &example.frame().labels.forces[3 * atom];
    const double unit = settings_.relative_force
                            ? norm({label[0], label[1], label[2]}) + *settings_.relative_force
                            : 1;
    Vec3 error{};
    for (std::size_t a = 0; a < 3; ++a) error[a] = (result.forces[3 * atom + a] - label[a]) / unit;
    Vec3 slopes = settings_.force_lengths ? terms.force.add_length(error, share) : Vec3{};
    const std::span<const double> weights = example.force_weights();
    for (std::size_t a = 0; a < 3; ++a) {
      if (!settings_.force_lengths) slopes[a] = terms.force.add(error[a], share / 3);
      if (!weights.empty() || settings_.default_force_weights)
        slopes[a] +=
            terms.weighted_force.add(error[a], share / 3, 1, weights.empty() ? 1 : weights[atom]);
      slopes[a] /= unit;
    }
    return slopes;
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
      std::ranges::copy(add_force(example, result, atom, 1 / atoms, terms), &by.forces[3 * atom]);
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
                                             std::span<const Labels> given) {
  std::vector<std::string_view> missing;
  const auto check = [&](std::string_view name, LossSettings::Prefactor LossSettings::*term) {
    LossSettings alone;
    alone.*term = settings.*term;
    const auto has_it = [&](const Labels& labels) { return uses(alone, labels); };
    if ((settings.*term).used() && std::ranges::none_of(given, has_it)) missing.push_back(name);
  };
  check("energies", &LossSettings::energy);
  check("forces", &LossSettings::force);
  check("virials", &LossSettings::virial);
  check("atomic energies", &LossSettings::atomic_energy);
  return missing;
}

bool uses(const LossSettings& settings, const Labels& labels) {
  return (settings.energy.used() && labels.energy) ||
         ((settings.force.used() || settings.weighted_force.used() ||
           settings.generalized_force.used()) &&
          !labels.forces.empty()) ||
         (settings.virial.used() && !labels.virial.empty()) ||
         (settings.atomic_energy.used() && !labels.atomic_energy.empty());
}

}  // namespace dpsinter::train

#include "measure/errors.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "engine/values.h"

namespace dpsinter {
namespace {

void add_all(ErrorSum& sum, std::span<const double> label, std::span<const double> predicted,
             double scale = 1) {
  for (std::size_t i = 0; i < label.size(); ++i) sum.add((predicted[i] - label[i]) * scale);
}

void add_real_atoms(ErrorSum& sum, const Frame& frame, std::span<const double> label,
                    std::span<const double> predicted) {
  if (label.empty() || predicted.empty()) return;
  const std::size_t width = label.size() / frame.size();
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] == virtual_type) continue;
    add_all(sum, label.subspan(atom * width, width), predicted.subspan(atom * width, width));
  }
}

double per(double sum, std::size_t count) {
  return sum / static_cast<double>(std::max<std::size_t>(count, 1));
}

}  // namespace

void ErrorSum::add(double difference) {
  ++count_;
  sum_ += difference;
  absolute_sum_ += std::abs(difference);
  square_sum_ += difference * difference;
  max_ = std::max(max_, std::abs(difference));
}

double ErrorSum::mean() const { return per(sum_, count_); }
double ErrorSum::mae() const { return per(absolute_sum_, count_); }
double ErrorSum::rmse() const { return std::sqrt(per(square_sum_, count_)); }

void Errors::add(const Frame& frame, const Labels& labels, const Result& result) {
  const double per_atom = per(1, frame.real_atoms());
  if (labels.energy) {
    energy.add(result.energy - *labels.energy);
    energy_per_atom.add((result.energy - *labels.energy) * per_atom);
  }
  add_all(virial, labels.virial, result.virial);
  add_all(virial_per_atom, labels.virial, result.virial, per_atom);
  add_all(stress, stress_of(frame.cell, labels.virial), stress_of(frame.cell, result.virial));
  add_real_atoms(force, frame, labels.forces, result.forces);
  add_real_atoms(atomic_energy, frame, labels.atomic_energy, result.atomic_energy);
  add_real_atoms(atomic_virial, frame, labels.atomic_virial, result.atomic_virial);
}

void Errors::add(const Head& head, const Frame& frame, const Labels& labels, const Result& result) {
  if (head.is_energy()) return add(frame, labels, result);
  const double per_atom = per(1, count_selected(head, frame));
  add_all(values, labels.values, result.values);
  add_all(values_per_atom, labels.values, result.values, per_atom);
  add_all(values_per_root, labels.values, result.values, std::sqrt(per_atom));
  if (labels.atomic_values.empty() || result.atomic_values.empty()) return;
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (!frame.is_centre(atom) || head.skips(frame.types[atom])) continue;
    add_all(atomic_values, std::span(labels.atomic_values).subspan(atom * head.width, head.width),
            std::span(result.atomic_values).subspan(atom * head.width, head.width));
  }
}

void add_sizes(const Head& head, const Frame& frame, const Result& result, ErrorSum& sum) {
  const std::vector<double>& all = head.is_energy() ? result.forces : result.atomic_values;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const int type = frame.types[i / (head.is_energy() ? 3 : head.width)];
    if (type != virtual_type && !head.skips(type)) sum.add(all[i]);
  }
}

Labels as_labels(const Result& result) {
  if (!result.values.empty())
    return {.values = result.values, .atomic_values = result.atomic_values};
  return {result.energy,
          result.forces,
          {result.virial.begin(), result.virial.end()},
          result.atomic_energy,
          result.atomic_virial};
}

std::vector<double> stress_of(const Cell& cell, std::span<const double> virial) {
  if (!cell.any_periodic() || !(cell.volume() > 0)) return {};
  std::vector<double> stress(virial.begin(), virial.end());
  for (double& component : stress) component /= -cell.volume();
  return stress;
}

void compute_frame(Evaluator& evaluator, const System& system, std::size_t index, Result& result,
                   const Request& request) {
  with_context(describe_frame(system, index),
               [&] { evaluator.compute(system.frames[index], result, request); });
}

}  // namespace dpsinter

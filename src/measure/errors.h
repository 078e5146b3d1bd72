// Errors of predictions, against labels or against another model's predictions.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "engine/evaluator.h"

namespace dpsinter {

// The statistics of a stream of differences. All are zero while it is empty.
class ErrorSum {
 public:
  void add(double difference);

  std::size_t count() const { return count_; }
  double mean() const;
  double mae() const;
  double rmse() const;
  double max() const { return max_; }

 private:
  std::size_t count_ = 0;
  double sum_ = 0;
  double absolute_sum_ = 0;
  double square_sum_ = 0;
  double max_ = 0;
};

// Prediction minus label. Vectors count by component, and virtual atoms do not count.
struct Errors {
  ErrorSum energy;
  ErrorSum energy_per_atom;
  ErrorSum force;
  ErrorSum virial;
  ErrorSum virial_per_atom;
  ErrorSum stress;
  ErrorSum atomic_energy;
  ErrorSum atomic_virial;
  // These are for a model whose output is no energy. Only the atoms that it selects count.
  ErrorSum values;
  ErrorSum values_per_atom;
  ErrorSum values_per_root;  // The errors are divided by the root of the number of atoms.
  ErrorSum atomic_values;

  // Takes each quantity that both `labels` and `result` have.
  void add(const Frame& frame, const Labels& labels, const Result& result);
  // This does the same for a model of any kind.
  void add(const Head& head, const Frame& frame, const Labels& labels, const Result& result);
};

// Adds the components of the forces, or those of the selected atoms' values.
void add_sizes(const Head& head, const Frame& frame, const Result& result, ErrorSum& sum);

Labels as_labels(const Result& result);

// This is one eV/Å³.
inline constexpr double gigapascals = 160.21766;

// -virial / volume, in eV/Å³. Empty unless the cell is periodic and has a volume.
std::vector<double> stress_of(const Cell& cell, std::span<const double> virial);

// Evaluator::compute, with the system and the frame named in any error.
void compute_frame(Evaluator& evaluator, const System& system, std::size_t index, Result& result,
                   const Request& request = {});

}  // namespace dpsinter

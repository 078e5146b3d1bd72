#include "engine/guard_sweeps.h"

namespace dpsinter {

void weigh_novel_atoms(Result& result) {
  for (double& novelty : result.guard_weights) novelty = guard_weight(novelty).value;
}

// Turns each novelty into its weight.
void GuardSweeps::list_novel_atoms(Result& result) {
  novel_.clear();
  for (std::size_t atom = 0; atom < result.guard_weights.size(); ++atom) {
    const NoveltyTerm weight = guard_weight(result.guard_weights[atom]);
    result.guard_weights[atom] = weight.value;
    if (weight.value > 0) novel_.push_back({atom, weight, result.atomic_energy[atom]});
  }
}

template <typename Visit>
void GuardSweeps::for_each_value(Result& result, Visit visit) {
  const std::size_t width = result.atomic_values.size() / result.atomic_energy.size();
  values_.resize(width * novel_.size());
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const Novel& one = novel_[i / width];
    visit(values_[i], result.atomic_values[one.atom * width + i % width], one.weight.value);
  }
}

void GuardSweeps::run(const Model& model, const Request& request, Result& result,
                      const std::function<void(const Sweep&)>& sweep) {
  sweep({});
  if (!model.guard) return;
  list_novel_atoms(result);
  if (novel_.empty()) return;
  const std::size_t overflowed_atoms = result.overflowed_atoms;

  shares_.assign(result.atomic_energy.size(), {});
  for (const Novel& one : novel_) shares_[one.atom].energy = one.weight.value;
  for_each_value(result, [](double& kept, double reduced, double) { kept = reduced; });
  sweep({.on_original = true, .shares = shares_});
  for_each_value(result, [](double& kept, double original, double weight) {
    kept = weight < 1 ? kept + weight * (original - kept) : original;
  });

  bool blends = false;
  for (Novel& one : novel_) {
    const double original = result.atomic_energy[one.atom];
    const double rest = 1 - one.weight.value;
    // The reduced energy of an atom that is wholly on the original need not even be finite.
    const double gap = rest > 0 ? original - one.energy : 0;
    shares_[one.atom] = {.energy = rest, .novelty = gap * one.weight.slope};
    one.energy = original - rest * gap;
    blends |= rest > 0;
  }
  if (blends && request.has_forces()) sweep({.shares = shares_});

  for (const Novel& one : novel_) result.atomic_energy[one.atom] = one.energy;
  for_each_value(result, [](double kept, double& value, double) { value = kept; });
  result.overflowed_atoms = overflowed_atoms;
}

}  // namespace dpsinter

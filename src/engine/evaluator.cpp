#include "engine/evaluator.h"

#include <algorithm>
#include <cmath>

#include "core/log.h"
#include "core/progress.h"
#include "engine/values.h"
#include "systems/atom_error.h"
#include "systems/host_list.h"

namespace dpsinter {
namespace {

// Compensated, so that large biases on many atoms do not swallow the small terms.
double accurate_sum(const std::vector<double>& values) {
  double sum = 0;
  double lost = 0;
  for (const double value : values) {
    const double next = sum + value;
    lost += std::abs(sum) >= std::abs(value) ? (sum - next) + value : (value - next) + sum;
    sum = next;
  }
  return sum + lost;
}

void require_finite(std::string_view what, const std::vector<double>& values,
                    std::size_t per_atom) {
  const auto bad =
      std::find_if(values.begin(), values.end(), [](double x) { return !std::isfinite(x); });
  if (bad != values.end()) {
    fail_at({(bad - values.begin()) / per_atom}, "gets {} from the model that is not finite", what);
  }
}

// The descriptor of a guarded model is that of its reduced part, which ignores some types.
void require_described(const Guard& guard, const Frame& frame) {
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] == virtual_type || guard.regions[frame.types[atom]].known()) continue;
    fail_at({atom},
            "has a type that the reduced part of the model lacks, so there is no descriptor; take "
            "the original out with convert-backend --part original");
  }
}

}  // namespace

std::string GuardUse::describe(const Model& model) const {
  return fmt::format("{:.3g}% of the atom-steps {} ({} of {})", 100 * share(),
                     only_watches(model) ? "were unlike those that the model was trained on"
                                         : "needed the original",
                     on_original, atoms);
}

Evaluator::~Evaluator() {
  if (!prefix_.empty() && model_->guard && guard_use_.atoms > 0)
    log_info("{}{}", prefix_, guard_use_.describe(*model_));
  if (!reports_overflow_ || overflow_.overflowed_atoms == 0) return;
  log_warning("{}{}", prefix_, describe_overflow(overflow_, *model_));
}

Overflow Evaluator::take_overflow() {
  return std::exchange(overflow_, {.needed_sel = flat_sel(*model_)});
}

void Evaluator::count_overflow(std::size_t overflowed_atoms, std::size_t atoms) {
  ++overflow_.frames;
  overflow_.atoms += atoms;
  if (overflowed_atoms == 0) return;
  ++overflow_.overflowed_frames;
  overflow_.overflowed_atoms += overflowed_atoms;
  if (!reports_overflow_ || std::exchange(warned_of_overflow_, true)) return;
  log_warning("{}{} of {} atoms have more neighbours than the model's sel; the nearest are kept",
              prefix_, overflowed_atoms, atoms);
}

void Evaluator::check(const Frame& frame, const Request& request) const {
  (request.values ? require_values : require_energy)(*model_);
  if (const std::size_t given = request.value_weights.size();
      given > 0 && (!request.values || given != model_->head().width * frame.size())) {
    fail("there are {} weights for the values of {} atoms", given, frame.size());
  }
  validate(frame);
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] < static_cast<int>(model_->ntypes)) continue;
    fail_at({atom}, "has type {}, but the model's types are 0 to {}", frame.types[atom],
            model_->ntypes - 1);
  }
  const std::size_t per_frame = model_->fparam.size();
  if (per_frame > 0 && model_->fparam.or_defaults(frame.fparam).size() != per_frame) {
    fail("the model needs fparam, {} per frame, but {} are given", per_frame, frame.fparam.size());
  }
  const std::size_t per_atom = model_->aparam.size();
  if (per_atom > 0 && frame.aparam.size() != per_atom * frame.size()) {
    fail("the model needs aparam, {} for each of {} atoms, but {} are given", per_atom,
         frame.size(), frame.aparam.size());
  }
}

void Evaluator::compute(const Frame& frame, Result& result, const Request& request) {
  compute(frame, grid_, result, request);
}

void Evaluator::compute(const Frame& frame, NeighborSearch& search, Result& result,
                        const Request& request) {
  Stopwatch clock;
  check(frame, request);
  if (request.descriptor && model_->guard) require_described(*model_->guard, frame);
  const bool builds = !finds_neighbors() || dynamic_cast<const HostList*>(&search) != nullptr;
  if (builds) search.build(frame, model_->rcut());
  profile_[Stage::search] += clock.lap();

  const std::size_t atoms = frame.size();
  result.virial = {};
  result.forces.assign(3 * atoms, 0);
  result.atomic_energy.assign(atoms, 0);
  result.atomic_virial.assign(request.atomic_virial ? 9 * atoms : 0, 0);
  result.descriptor.assign(request.descriptor ? model_->descriptor_size() * atoms : 0, 0);
  result.guard_weights.assign(model_->guard ? atoms : 0, 0);
  result.values.clear();
  result.atomic_values.assign(request.values ? model_->head().width * atoms : 0, 0);
  result.overflowed_atoms = 0;
  profile_[Stage::totals] += clock.lap();
  run({frame, search, request, overflow_.needed_sel}, result);
  clock.lap();

  require_finite("a value", result.atomic_values, model_->head().width);
  require_finite("an energy", result.atomic_energy, 1);
  require_finite("a force", result.forces, 3);
  result.energy = accurate_sum(result.atomic_energy);
  std::size_t centres = builds ? search.centres().size() : frame.centre_count();
  if (request.values) centres = total_values(model_->head(), search, result);
  count_overflow(result.overflowed_atoms, centres);
  result.atoms_on_original =
      std::ranges::count_if(result.guard_weights, [](double weight) { return weight > 0; });
  guard_use_ += {centres, result.atoms_on_original};
  profile_[Stage::totals] += clock.lap();
}

Result Evaluator::compute(const Frame& frame, const Request& request) {
  Result result;
  compute(frame, result, request);
  return result;
}

}  // namespace dpsinter

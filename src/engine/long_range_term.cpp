#include "engine/long_range_term.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "core/log.h"
#include "engine/ewald.h"
#include "systems/host_list.h"

namespace dpsinter {
namespace {

class LongRangeEngine final : public Evaluator {
 public:
  LongRangeEngine(std::shared_ptr<const Model> shared, const EngineOptions& options)
      : Evaluator(std::move(shared)),
        short_range_(
            make_evaluator(std::make_shared<const Model>(short_range_part(model())), options)),
        term_(model().long_range.value(), options) {}

  EngineInfo info() const override { return short_range_->info(); }

 private:
  void run(const Job& job, Result& result) override {
    if (dynamic_cast<const HostList*>(&job.search) != nullptr || !job.frame.ghosts.empty())
      fail("a long-range model needs the whole cell; with ghost atoms, load its two parts");
    if (job.request.atomic_virial) fail("a long-range model has no atomic virials");
    run_on(*short_range_, job, result);
    term_.add_to(job.frame, result);
  }

  std::unique_ptr<Evaluator> short_range_;
  LongRangeTerm term_;
};

}  // namespace

LongRangeTerm::LongRangeTerm(LongRange part, const EngineOptions& options)
    : part_(std::move(part)), centres_(make_evaluator(part_.centres, options)) {
  centres_->set_name("the Wannier model");
}

void LongRangeTerm::add_to(const Frame& frame, Result& result) {
  centres_->compute(frame, dipoles_, {.values = true});
  std::vector<PointCharge> charges;
  std::vector<std::size_t> owners;
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] == virtual_type) continue;
    charges.push_back({frame.positions[atom], part_.atom_charges[frame.types[atom]]});
    owners.push_back(atom);
  }
  const std::size_t first_centre = charges.size();
  for (std::size_t i = 0; i < first_centre; ++i) {
    const std::size_t atom = owners[i];
    if (part_.centres->head().skips(frame.types[atom])) continue;
    const double* offset = &dipoles_.atomic_values[3 * atom];
    charges.push_back({add(frame.positions[atom], {offset[0], offset[1], offset[2]}),
                       part_.centre_charges[frame.types[atom]]});
    owners.push_back(atom);
  }

  double net = 0;
  for (const PointCharge& one : charges) net += one.charge;
  if (std::abs(net) > 1e-3 && !std::exchange(warned_of_charge_, true))
    log_warning(
        "a cell has a net charge of {:g}; unless that is meant, check the order of the types and "
        "the charge maps",
        net);

  const EwaldSum sum = sum_reciprocal(frame.cell, charges, part_.spacing, part_.beta);
  // These are the energy's gradient by each offset.
  std::vector<double> weights(3 * frame.size());
  for (std::size_t i = 0; i < charges.size(); ++i) {
    const std::size_t atom = owners[i];
    result.atomic_energy[atom] += sum.energies[i];
    for (std::size_t a = 0; a < 3; ++a) {
      result.forces[3 * atom + a] += sum.forces[i][a];
      if (i >= first_centre) weights[3 * atom + a] = -sum.forces[i][a];
    }
  }
  centres_->compute(frame, dipoles_, {.values = true, .value_weights = weights});
  for (std::size_t i = 0; i < weights.size(); ++i) {
    result.forces[i] += dipoles_.forces[i];
    // The Ewald virial strains the offsets with the cell, but they follow their model instead.
    for (std::size_t b = 0; b < 3; ++b)
      result.virial[3 * (i % 3) + b] += weights[i] * dipoles_.atomic_values[i / 3 * 3 + b];
  }
  for (std::size_t k = 0; k < 9; ++k) result.virial[k] += sum.virial[k] + dipoles_.virial[k];
}

void LongRangeTerm::subtract_from_labels(Frame& frame) {
  Labels& labels = frame.labels;
  if (labels == Labels()) return;
  Result own{.forces = std::vector<double>(3 * frame.size()),
             .atomic_energy = std::vector<double>(frame.size())};
  add_to(frame, own);
  const auto subtract = [](std::vector<double>& label, std::span<const double> part) {
    for (std::size_t i = 0; i < label.size(); ++i) label[i] -= part[i];
  };
  if (labels.energy)
    *labels.energy -= std::reduce(own.atomic_energy.begin(), own.atomic_energy.end());
  subtract(labels.forces, own.forces);
  subtract(labels.virial, own.virial);
  subtract(labels.atomic_energy, own.atomic_energy);
}

std::unique_ptr<Evaluator> make_long_range_engine(std::shared_ptr<const Model> model,
                                                  const EngineOptions& options) {
  return std::make_unique<LongRangeEngine>(std::move(model), options);
}

}  // namespace dpsinter

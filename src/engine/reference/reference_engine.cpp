#include "engine/reference/reference_engine.h"

#include <algorithm>

#include "engine/reference/se_a.h"
#include "systems/neighbor_selection.h"

namespace dpsinter {
namespace {

using reference::Environment;
using reference::PairGradient;

class ReferenceEngine final : public Evaluator {
 public:
  explicit ReferenceEngine(std::shared_ptr<const Model> model) : Evaluator(std::move(model)) {}

  EngineInfo info() const override { return {.engine = "reference"}; }

 private:
  void run(const Job& job, Result& result) override {
    std::vector<Neighbor> buffer;
    for (const std::uint32_t centre : job.search.centres()) {
      std::span<Neighbor> neighbors = job.search.find(centre, buffer);
      const bool dropped = keep_nearest(job.search.sites(), model().max_neighbors, neighbors);
      add_atom(job, {job.search.sites(), centre, neighbors}, dropped, result);
    }
  }

  void add_atom(const Job& job, const Environment& around, bool overflowed, Result& result) const {
    const std::size_t atom = around.sites[around.centre].atom;
    const std::size_t type = around.sites[around.centre].type;

    std::vector<std::unique_ptr<reference::Descriptor>> descriptors;
    std::vector<double> input;

    for (const Block& block : model().blocks) {
      descriptors.push_back(std::visit([&](const auto& b) { return describe(b, around); }, block));
      const std::vector<double>& values = descriptors.back()->values;
      input.insert(input.end(), values.begin(), values.end());
      overflowed |= descriptors.back()->overflowed;
    }
    const std::size_t size = input.size();
    result.overflowed_atoms += overflowed ? 1 : 0;
    if (job.request.descriptor) std::ranges::copy(input, &result.descriptor[atom * size]);

    const auto aparam = job.aparam.subspan(atom * model().aparam.size(), model().aparam.size());
    input.insert(input.end(), job.fparam.begin(), job.fparam.end());
    input.insert(input.end(), aparam.begin(), aparam.end());

    const Fitting& fitting = model().fittings[type];
    std::vector<double> gradient;
    double energy = evaluate(fitting.network, input, gradient);
    if (fitting.subtract_vacuum) {
      std::vector<double> unused;
      std::fill_n(input.begin(), size, 0.0);
      energy -= evaluate(fitting.network, input, unused);
    }
    const double scale = model().out_scale[type];
    result.atomic_energy[atom] =
        scale * (energy + model().atom_bias[type]) + model().out_bias[type];
    for (double& value : gradient) value *= scale;

    std::span<const double> rest = gradient;
    for (const auto& descriptor : descriptors) {
      const std::size_t count = descriptor->values.size();
      for (const PairGradient& pair : descriptor->backward(rest.first(count))) {
        add_pair(atom, around.sites[pair.site].atom, pair, result);
      }
      rest = rest.subspan(count);
    }
  }

  // The whole of a pair's virial goes to the neighbour, as in DeePMD-kit.
  static void add_pair(std::size_t centre, std::size_t neighbor, const PairGradient& pair,
                       Result& result) {
    for (int a = 0; a < 3; ++a) {
      result.forces[3 * centre + a] += pair.gradient[a];
      result.forces[3 * neighbor + a] -= pair.gradient[a];
      for (int b = 0; b < 3; ++b) {
        const double term = -pair.gradient[a] * pair.offset[b];
        result.virial[3 * a + b] += term;
        if (!result.atomic_virial.empty()) result.atomic_virial[9 * neighbor + 3 * a + b] += term;
      }
    }
  }
};

}  // namespace

std::unique_ptr<Evaluator> make_reference_engine(std::shared_ptr<const Model> model) {
  return std::make_unique<ReferenceEngine>(std::move(model));
}

}  // namespace dpsinter

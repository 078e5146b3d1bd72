#include "engine/reference/reference_engine.h"

#include <algorithm>

#include "engine/reference/descriptor.h"
#include "engine/short_range.h"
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
      make_room(model(), neighbors, job.needed_sel);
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
      descriptors.push_back(std::visit(
          [&](const auto& family) { return describe(block, family, around); }, block.family));
      const std::vector<double>& values = descriptors.back()->values;
      input.insert(input.end(), values.begin(), values.end());
      overflowed |= descriptors.back()->overflowed;
    }
    const std::size_t size = input.size();
    result.overflowed_atoms += overflowed ? 1 : 0;
    if (job.request.descriptor) std::ranges::copy(input, &result.descriptor[atom * size]);

    const auto aparam = job.aparam.subspan(atom * model().aparam.size(), model().aparam.size());
    const auto own_type = model().type_input_of(type);
    input.insert(input.end(), own_type.begin(), own_type.end());
    input.insert(input.end(), job.fparam.begin(), job.fparam.end());
    input.insert(input.end(), aparam.begin(), aparam.end());

    const Head& head = model().energy();
    const Network& network = head.net_of(type);
    std::vector<double> gradient;
    double energy = evaluate(network, input, gradient);
    if (head.subtracts_vacuum[type]) {
      std::vector<double> unused;
      std::fill_n(input.begin(), size, 0.0);
      energy -= evaluate(network, input, unused);
    }
    const double scale = head.excluded[type] ? 0 : head.scale[type];
    energy = scale * (energy + head.inner_bias[type]) + head.bias[type];
    ShortRangeTerm table;
    table.prepare(model(), around.sites, around.centre, around.neighbors);
    result.atomic_energy[atom] = table.energy(energy);
    for (double& value : gradient) value *= scale * table.network_share();
    for (const auto& [site, offset, by_offset, to_centre] : table.pairs(energy))
      add_pair(atom, around.sites[site].atom, {site, offset, by_offset, to_centre}, result);

    std::span<const double> rest = gradient;
    for (const auto& descriptor : descriptors) {
      const std::size_t count = descriptor->values.size();
      for (const PairGradient& pair : descriptor->backward(rest.first(count))) {
        add_pair(atom, around.sites[pair.site].atom, pair, result);
      }
      rest = rest.subspan(count);
    }
  }

  // But for a short-range table, the whole of a pair's virial goes to the neighbour, as in
  // DeePMD-kit.
  static void add_pair(std::size_t centre, std::size_t neighbor, const PairGradient& pair,
                       Result& result) {
    for (int a = 0; a < 3; ++a) {
      result.forces[3 * centre + a] += pair.gradient[a];
      result.forces[3 * neighbor + a] -= pair.gradient[a];
      for (int b = 0; b < 3; ++b) {
        const double term = -pair.gradient[a] * pair.offset[b];
        result.virial[3 * a + b] += term;
        if (result.atomic_virial.empty()) continue;
        const double moved = -pair.to_centre[a] * pair.offset[b];
        result.atomic_virial[9 * neighbor + 3 * a + b] += term - moved;
        result.atomic_virial[9 * centre + 3 * a + b] += moved;
      }
    }
  }
};

}  // namespace

std::unique_ptr<Evaluator> make_reference_engine(std::shared_ptr<const Model> model) {
  return std::make_unique<ReferenceEngine>(std::move(model));
}

}  // namespace dpsinter

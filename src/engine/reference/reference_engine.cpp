#include "engine/reference/reference_engine.h"

#include <algorithm>
#include <cmath>

#include "engine/reference/descriptor.h"
#include "engine/short_range.h"
#include "model/novelty.h"
#include "systems/neighbor_selection.h"

namespace dpsinter {
namespace {

using reference::Environment;
using reference::PairGradient;

// A function of one atom's surroundings, with its gradient.
struct Term {
  double value = 0;
  std::vector<double> by_descriptor;
  // These are the parts of the gradient that do not go through the descriptor.
  std::vector<PairGradient> by_pair;
  std::vector<Vec3> by_vectors;
  // For a head of values, `value` is the weighted sum of these.
  std::vector<double> values;
};

// One atom, as one model describes it.
struct Described {
  Described(const Model& model, const Environment& around) {
    for (const Block& block : model.blocks) {
      blocks.push_back(std::visit(
          [&](const auto& family) { return describe(block, family, around); }, block.family));
      values.insert(values.end(), blocks.back()->values.begin(), blocks.back()->values.end());
      std::ranges::copy(blocks.back()->vectors, std::back_inserter(vectors));
      overflowed |= blocks.back()->overflowed;
    }
  }

  std::vector<PairGradient> pairs_of(const Term& term) const {
    std::vector<PairGradient> pairs = term.by_pair;
    const double* by_descriptor = term.by_descriptor.data();
    auto by_vector = term.by_vectors.begin();
    for (const auto& block : blocks) {
      std::vector<double> by(by_descriptor, by_descriptor + block->values.size());
      by_descriptor += by.size();
      for (std::size_t m = 0; m < block->vectors.size() && !term.by_vectors.empty(); ++m)
        std::ranges::copy(*by_vector++, std::back_inserter(by));
      std::ranges::copy(block->backward(by), std::back_inserter(pairs));
    }
    return pairs;
  }

  std::vector<std::unique_ptr<reference::Descriptor>> blocks;
  std::vector<double> values;
  std::vector<Vec3> vectors;
  bool overflowed = false;
};

// `parameters` are the normalised fparam and aparam.
Term energy_term(const Model& model, const Environment& around, std::vector<double> input,
                 std::span<const double> parameters) {
  const std::size_t type = around.sites[around.centre].type;
  const std::size_t size = input.size();
  std::ranges::copy(model.type_input_of(type), std::back_inserter(input));
  std::ranges::copy(parameters, std::back_inserter(input));

  const Head& head = model.head();
  const Network& network = head.net_of(type);
  Term term;
  double energy = evaluate(network, input, {{1.0}}, term.by_descriptor);
  if (head.subtracts_vacuum[type]) {
    std::vector<double> unused;
    std::fill_n(input.begin(), size, 0.0);
    energy -= evaluate(network, input, {{1.0}}, unused);
  }
  const double scale = head.excluded[type] ? 0 : head.scale[type];
  energy = scale * (energy + head.inner_bias[type]) + head.bias[type];
  ShortRangeTerm table;
  table.prepare(model, around.sites, around.centre, around.neighbors);
  term.value = table.energy(energy);
  for (double& value : term.by_descriptor) value *= scale * table.network_share();
  for (const auto& [site, offset, by_offset, to_centre] : table.pairs(energy))
    term.by_pair.push_back({site, offset, by_offset, to_centre});
  return term;
}

// Every value is a sum of the net's outputs, each times none, one or two components of vectors.
// This calls visit(value, output, factor, components), where a component is 3 · channel + axis.
template <typename Visit>
void for_each_product(const Head& head, std::size_t channels, Visit visit) {
  using Components = std::vector<std::size_t>;
  for (std::size_t k = 0; k < head.width; ++k) {
    if (!head.takes_vectors()) visit(k, k, 1.0, Components());
    for (std::size_t m = 0; m < channels && head.takes_vectors(); ++m) {
      if (head.kind == Head::Kind::dipole) {
        visit(k, m, 1.0, Components{3 * m + k});
      } else if (!head.full_matrix) {
        visit(k, m, 1.0, Components{3 * m + k / 3, 3 * m + k % 3});
      }
      for (std::size_t n = 0; n < channels && head.full_matrix; ++n) {
        for (const std::size_t output : {m * channels + n, n * channels + m})
          visit(k, output, 0.5, Components{3 * m + k / 3, 3 * n + k % 3});
      }
    }
  }
}

// `weights` may be empty, for zeros.
Term value_term(const Model& model, std::size_t type, const Described& described,
                std::span<const double> parameters, std::span<const double> weights) {
  std::vector<double> input = described.values;
  std::ranges::copy(model.type_input_of(type), std::back_inserter(input));
  std::ranges::copy(parameters, std::back_inserter(input));
  const Head& head = model.head();
  const std::size_t first = type * head.width;
  const std::vector<double> outputs = outputs_of(head.net_of(type), input);
  const auto component = [&](std::size_t i) { return described.vectors[i / 3][i % 3]; };
  const auto weight = [&](std::size_t k) { return weights.empty() ? 0 : weights[k]; };

  Term term{.by_vectors = std::vector<Vec3>(described.vectors.size()),
            .values = std::vector<double>(head.width)};
  std::vector<double> by_output(outputs.size());
  for_each_product(
      head, described.vectors.size(),
      [&](std::size_t k, std::size_t output, double factor, const std::vector<std::size_t>& parts) {
        factor *= head.scale[first + k];
        double product = factor;
        for (std::size_t i = 0; i < parts.size(); ++i) {
          product *= component(parts[i]);
          const double other = parts.size() == 2 ? component(parts[1 - i]) : 1;
          term.by_vectors[parts[i] / 3][parts[i] % 3] +=
              weight(k) * factor * outputs[output] * other;
        }
        term.values[k] += product * outputs[output];
        by_output[output] += weight(k) * product;
      });
  for (std::size_t k = 0; k < head.width; ++k) {
    term.values[k] += head.scale[first + k] * head.inner_bias[first + k] + head.bias[first + k];
    term.value += weight(k) * term.values[k];
  }
  evaluate(head.net_of(type), input, by_output, term.by_descriptor);
  return term;
}

Term novelty_term(const Guard& guard, const Environment& around,
                  const std::vector<double>& descriptor, std::span<const double> parameters) {
  const std::size_t type = around.sites[around.centre].type;
  const Guard::Region& region = guard.regions[type];
  Term term{region.known() ? 0 : full_novelty, std::vector<double>(descriptor.size())};
  const std::size_t width = region.centre.size();
  for (std::size_t axis = 0; axis < width; ++axis) {
    double offset = -region.centre[axis];
    for (std::size_t i = 0; i < descriptor.size(); ++i)
      offset += descriptor[i] * region.axes[i * width + axis];
    term.value += offset * offset;
    for (std::size_t i = 0; i < descriptor.size(); ++i)
      term.by_descriptor[i] += 2 * offset * region.axes[i * width + axis];
  }
  for (std::size_t i = 0; i < region.low.size(); ++i) {
    const double outside = parameters[i] - std::clamp(parameters[i], region.low[i], region.high[i]);
    const double unit = std::max((region.high[i] - region.low[i]) / 100, 5e-4);
    term.value += std::pow(outside / unit, 2);
  }
  for (const Neighbor& neighbor : around.neighbors) {
    const double closest = guard.closest[type * guard.regions.size() + neighbor.type];
    if (neighbor.r2 >= closest * closest) continue;
    const double unit = closest * close_pair_depth;
    const double depth = (closest * closest - neighbor.r2) / unit;
    const Vec3 offset = around.offset_to(neighbor);
    term.value += depth * depth;
    term.by_pair.push_back({neighbor.site, offset, scaled(offset, -4 * depth / unit)});
  }
  return term;
}

// Returns the original's weight, and its slope by the novelty.
NoveltyTerm weight_of(double novelty) {
  if (novelty <= 1) return {0, 0};
  if (novelty >= 4 || std::isnan(novelty)) return {1, 0};
  const double u = (novelty - 1) / 3;
  return {10 * std::pow(u, 3) - 15 * std::pow(u, 4) + 6 * std::pow(u, 5),
          10 * std::pow(u * (1 - u), 2)};
}

class ReferenceEngine final : public Evaluator {
 public:
  explicit ReferenceEngine(std::shared_ptr<const Model> model) : Evaluator(std::move(model)) {}

  EngineInfo info() const override { return {.engine = "reference"}; }

 private:
  void run(const Job& job, Result& result) override {
    std::vector<Neighbor> buffer;
    for (const std::uint32_t centre : job.search.centres()) {
      if (model().head().skips(job.search.sites()[centre].type)) continue;
      std::span<Neighbor> neighbors = job.search.find(centre, buffer);
      make_room(model(), neighbors, job.needed_sel);
      const bool dropped = keep_nearest(job.search.sites(), model().max_neighbors, neighbors);
      add_atom(job, {job.search.sites(), centre, neighbors}, dropped, result);
    }
  }

  void add_atom(const Job& job, const Environment& around, bool overflowed, Result& result) const {
    const std::size_t atom = around.sites[around.centre].atom;
    const Described own(model(), around);
    result.overflowed_atoms += overflowed || own.overflowed ? 1 : 0;
    if (job.request.descriptor)
      std::ranges::copy(own.values, &result.descriptor[atom * own.values.size()]);

    const std::size_t width = model().aparam.size();
    std::vector<double> parameters;
    model().fparam.append_normalized(job.frame.fparam, parameters);
    model().aparam.append_normalized(std::span(job.frame.aparam).subspan(atom * width, width),
                                     parameters);
    const auto add_forces = [&](const Described& described, const Term& term, double factor) {
      if (factor == 0 || !job.request.has_forces()) return;
      for (PairGradient pair : described.pairs_of(term)) {
        pair.gradient = scaled(pair.gradient, factor);
        pair.to_centre = scaled(pair.to_centre, factor);
        add_pair(atom, around.sites[pair.site].atom, pair, result);
      }
    };
    const std::size_t count = job.request.values ? model().head().width : 0;
    const auto term_of = [&](const Model& part, const Described& described) {
      if (count == 0) return energy_term(part, around, described.values, parameters);
      const std::span<const double> weights = job.request.value_weights;
      return value_term(part, around.sites[around.centre].type, described, parameters,
                        weights.empty() ? weights : weights.subspan(atom * count, count));
    };
    const auto add_output = [&](const Described& described, const Term& term, double factor) {
      if (factor == 0) return;
      result.atomic_energy[atom] += factor * term.value;
      for (std::size_t k = 0; k < count; ++k)
        result.atomic_values[atom * count + k] += factor * term.values[k];
      add_forces(described, term, factor);
    };
    const Term energy = term_of(model(), own);
    const std::optional<Guard>& guard = model().guard;
    const Term novelty = guard ? novelty_term(*guard, around, own.values, parameters) : Term();
    const NoveltyTerm weight = weight_of(novelty.value);
    add_output(own, energy, 1 - weight.value);
    if (!guard || weight.value == 0) return;

    const Described whole(*guard->original, around);
    const Term original = term_of(*guard->original, whole);
    result.guard_weights[atom] = weight.value;
    add_output(whole, original, weight.value);
    if (weight.value < 1) add_forces(own, novelty, (original.value - energy.value) * weight.slope);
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

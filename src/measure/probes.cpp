#include "measure/probes.h"

#include <algorithm>
#include <numbers>
#include <numeric>
#include <random>

#include "core/progress.h"
#include "model/radial.h"

namespace dpsinter {
namespace {

// What a model's descriptor tells of the matter that it was trained on.
struct Hints {
  double spacing;                // Between nearest neighbours of an fcc crystal like it.
  std::vector<std::size_t> sel;  // Which gives the proportions of the types.
};

Frame fcc(double spacing, std::size_t cells) {
  const double a = spacing * std::numbers::sqrt2;
  const Frame unit{
      .cell = {{{{a, 0, 0}, {0, a, 0}, {0, 0, a}}}, {true, true, true}},
      .positions = {{0, 0, 0}, {0, a / 2, a / 2}, {a / 2, 0, a / 2}, {a / 2, a / 2, 0}},
      .types = {0, 0, 0, 0}};
  return replicate(unit, {cells, cells, cells});
}

// The statistics are the mean of s and of s²/3 over all slots. The crystal is widened until it no
// longer exceeds them, starting from one that would fill four fifths of the slots.
Hints hints_of(const Block& block) {
  // Each pair of types in a probe needs a table.
  constexpr std::size_t most_types = 16;
  const std::size_t types = std::min(block.ntypes, most_types);
  // DPA-4C has no such statistics, so it gets a crystal with 78 neighbours, as a metal has.
  if (block.is_dpa4c()) return {0.43 * block.rcut, std::vector<std::size_t>(types, 78 / types)};
  const auto slots =
      static_cast<double>(std::accumulate(block.sel.begin(), block.sel.end(), std::size_t{0}));
  double sum = 0;
  double square_sum = 0;
  for (const TypePair& pair : block.pairs) {
    const double weight = block.normalization / static_cast<double>(block.pairs.size());
    sum += weight * pair.mean;
    square_sum += weight * 3 * pair.vector_std * pair.vector_std;
  }
  const double sphere = 4 * std::numbers::pi / 3 * std::pow(block.rcut, 3);
  double spacing = std::cbrt(std::numbers::sqrt2 * sphere / (0.8 * slots));
  NeighborGrid grid;
  std::vector<Neighbor> buffer;
  for (; spacing < 0.8 * block.rcut; spacing *= 1.01) {
    grid.build(fcc(spacing, 1), block.rcut);
    double total = 0;
    for (const Neighbor& neighbor : grid.find(grid.centres().front(), buffer)) {
      total += std::pow(switched_inverse(block, std::sqrt(neighbor.r2)).value, sum > 0 ? 1 : 2);
    }
    if (total <= (sum > 0 ? sum : square_sum)) break;
  }
  std::vector<std::size_t> sel = block.sel;
  if (block.pooled()) sel.assign(types, (block.sel[0] + types - 1) / types);
  return {spacing, sel};
}

class ProbeMaker {
 public:
  explicit ProbeMaker(Evaluator& evaluator)
      : evaluator_(evaluator),
        model_(evaluator.model()),
        hints_(hints_of(*std::ranges::max_element(model_.blocks, {}, &Block::rcut))),
        nearest_(std::clamp(model_.min_neighbor_distance.value_or(0.75 * hints_.spacing),
                            model_.rcut() / 100, model_.rcut() / 2)) {}

  Frame crystal(double strain) {
    return finish(fcc(strain * std::max(hints_.spacing, 1.2 * nearest_), 3));
  }

  // Each atom is bonded to an earlier one, and no nearer to any other.
  Frame cluster(double stretch) {
    const std::size_t slots = std::accumulate(hints_.sel.begin(), hints_.sel.end(), std::size_t{0});
    const double bond = stretch * nearest_;
    Frame frame{.positions = {Vec3{}}};
    while (frame.positions.size() < std::clamp<std::size_t>(slots, 2, 24)) {
      const Vec3 step = random_vector();
      const Vec3 place =
          add(frame.positions[random_() % frame.positions.size()], step, bond / norm(step));
      const auto crowds = [&](const Vec3& other) {
        return norm(add(place, other, -1)) < 0.999 * bond;
      };
      if (std::ranges::none_of(frame.positions, crowds)) frame.positions.push_back(place);
    }
    return finish(std::move(frame));
  }

 private:
  Vec3 random_vector() {
    const auto next = [&] { return (static_cast<double>(random_()) + 0.5) / 0x1p31 - 1; };
    return {next(), next(), next()};
  }

  // Types are dealt in proportion to sel, each to the one that is furthest behind.
  void deal_types(Frame& frame) {
    frame.types.clear();
    std::vector<double> due(hints_.sel.size());
    while (frame.size() < frame.positions.size()) {
      const std::size_t type = std::ranges::min_element(due) - due.begin();
      due[type] += 1 / (static_cast<double>(hints_.sel[type]) + 0.01);
      frame.types.push_back(static_cast<int>(type));
      std::swap(frame.types.back(), frame.types[random_() % frame.size()]);
    }
  }

  // Atoms that would come closer than the model has seen stay where they were.
  void move(Frame& frame, const std::vector<Vec3>& steps) {
    const std::vector<Vec3> before = frame.positions;
    for (std::size_t atom = 0; atom < frame.size(); ++atom)
      frame.positions[atom] = add(before[atom], steps[atom]);
    grid_.build(frame, nearest_);
    for (const std::uint32_t centre : grid_.centres()) {
      const std::size_t atom = grid_.sites()[centre].atom;
      if (!grid_.find(centre, buffer_).empty()) frame.positions[atom] = before[atom];
    }
  }

  void rattle(Frame& frame, double reach) {
    std::vector<Vec3> steps(frame.size());
    for (Vec3& step : steps) step = scaled(random_vector(), reach);
    move(frame, steps);
  }

  Frame finish(Frame frame) {
    deal_types(frame);
    frame.fparam = model_.fparam.mean.values;
    for (std::size_t atom = 0; atom < frame.size(); ++atom) {
      frame.aparam.insert(frame.aparam.end(), model_.aparam.mean.values.begin(),
                          model_.aparam.mean.values.end());
    }
    rattle(frame, 0.15 * nearest_);
    std::vector<Vec3> steps(frame.size());
    Result result;
    for (int round = 0; round < 25 && model_.head().is_energy(); ++round) {
      evaluator_.compute(frame, result);
      for (std::size_t atom = 0; atom < frame.size(); ++atom) {
        const Vec3 force = {result.forces[3 * atom], result.forces[3 * atom + 1],
                            result.forces[3 * atom + 2]};
        steps[atom] = scaled(force, std::min(0.015, 0.08 * nearest_ / (norm(force) + 1e-9)));
      }
      move(frame, steps);
    }
    rattle(frame, 0.06 * nearest_);
    return frame;
  }

  Evaluator& evaluator_;
  const Model& model_;
  Hints hints_;
  double nearest_;
  std::mt19937 random_{1};
  NeighborGrid grid_;
  std::vector<Neighbor> buffer_;
};

}  // namespace

System make_probes(Evaluator& evaluator) {
  ProbeMaker maker(evaluator);
  System system{"probe structures", evaluator.model().type_map};
  Progress progress("making probe structures", 4);
  for (int step = 0; step < 4; ++step) {
    system.frames.push_back(maker.crystal(0.96 + 0.04 * step));
    system.frames.push_back(maker.cluster(1.15 + 0.15 * step));
    progress.advance();
  }
  return system;
}

}  // namespace dpsinter

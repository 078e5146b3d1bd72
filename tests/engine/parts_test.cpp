// These tests check parts of the CPU engine that whole models do not pin down.
#include <cmath>
#include <numeric>
#include <random>

#include "engine/cpu/fitting_net.h"
#include "engine/cpu/work_plan.h"
#include "support/models.h"
#include "systems/host_list.h"

namespace dpsinter::test {
namespace {

TEST(Kernels, TanhInFloat32IsWithinThreeUnitsInTheLastPlace) {
  constexpr std::size_t rows = 5;
  constexpr std::size_t width = 4000;
  const auto argument = [](std::size_t i) {
    return static_cast<float>((i % 2 == 0 ? 1e-9 : -1e-9) *
                              std::pow(1e11, static_cast<double>(i) / (rows * width)));
  };
  const auto bias = cpu::padded_row<float>(width, [](std::size_t) { return 0; });
  const auto step = cpu::padded_row<float>(width, [](std::size_t) { return 1; });
  for (const std::string& set : cpu::instruction_sets()) {
    cpu::Buffer<float> values;
    cpu::Buffer<float> slopes;
    const cpu::Rows<float> y = rows_in(values, rows, width);
    for (std::size_t i = 0; i < rows * width; ++i) y[i % rows][i / rows] = argument(i);
    cpu::find_kernels<float>(set)->activate({Activation::Kind::tanh}, bias.data(), step.data(), y,
                                            rows_in(slopes, rows, width), rows, width);
    for (std::size_t i = 0; i < rows * width; ++i) {
      const double exact = std::tanh(static_cast<double>(argument(i)));
      ASSERT_NEAR(y[i % rows][i / rows], exact, 3 * 0x1p-23 * std::abs(exact))
          << set << " at " << argument(i);
    }
  }
}

TEST(FittingNet, GivesSeveralOutputsAndTakesAGradientForEach) {
  Network network = random_model({.fitting = {9, 9}}).head().nets[0];
  Layer& last = network.layers.back();
  last.weight = {{9, 3}, std::vector<double>(27)};
  last.bias = {{3}, {1, 2, 3}};
  for (std::size_t i = 0; i < 27; ++i) last.weight.values[i] = std::sin(static_cast<double>(i));
  const std::size_t inputs = network.layers.front().inputs();
  std::vector<std::size_t> columns(inputs);
  std::iota(columns.begin(), columns.end(), 0);
  const cpu::FittingNet<double> net(*cpu::find_kernels<double>(""), network, columns);

  cpu::Buffer<double> buffer;
  const cpu::Rows<double> input = rows_in(buffer, 2, inputs);
  std::vector<double> second(inputs);
  for (std::size_t i = 0; i < inputs; ++i)
    input[1][i] = second[i] = std::cos(static_cast<double>(i));
  cpu::FittingNet<double>::Work work;
  std::array<double, 6> outputs{};
  net.forward(input, outputs, work);
  EXPECT_LT(largest_difference(std::span(outputs).last(3), outputs_of(network, second)), 1e-13);

  const std::array<double, 6> weights = {9, 9, 9, 0.5, -2, 1};
  net.backward(weights, input, work);
  const auto weighted = [&](double shift) {
    std::vector<double> moved = second;
    moved[4] += shift;
    const std::vector<double> values = outputs_of(network, moved);
    return std::inner_product(values.begin(), values.end(), &weights[3], 0.0);
  };
  EXPECT_NEAR(input[1][4], (weighted(1e-5) - weighted(-1e-5)) / 2e-5, 1e-8);
}

TEST(WorkPlan, HoldsEachCentreOnceInChunksThatShrink) {
  const Model model = random_model({.sel = {40, 40, 40}});
  for (const std::size_t atoms : {1, 13, 100, 1500}) {
    NeighborGrid grid;
    grid.build(random_frame(model, atoms), 4);
    for (const int threads : {1, 2, 7}) {
      cpu::WorkPlan plan;
      plan.make(grid, grid.centres(), 20, threads);
      std::vector<int> visits(atoms);
      for (std::size_t chunk = 0; chunk < plan.chunks(); ++chunk) {
        for (const cpu::WorkPlan::Batch batch : plan.chunk(chunk)) {
          EXPECT_LE(batch.size(), 20);
          for (const cpu::Centre& centre : batch) {
            EXPECT_EQ(centre.type, batch.front().type);
            ++visits[centre.atom];
          }
        }
      }
      EXPECT_EQ(visits, std::vector<int>(atoms, 1));
      if (atoms < 1500 || threads == 1) continue;
      EXPECT_GT(plan.chunks(), 2 * threads);
      EXPECT_LT(4 * plan.chunk(plan.chunks() - 1).size(), plan.chunk(0).size());
    }
  }
}

TEST(WorkPlan, HasOneChunkForEachThreadIfTheAtomsAreInNoOrder) {
  constexpr int atoms = 2000;
  Frame line;
  for (int atom = 0; atom < atoms; ++atom) line.positions.push_back({2.0 * atom, 0, 0});
  line.types.resize(atoms);
  std::vector<int> centres(atoms);
  std::iota(centres.begin(), centres.end(), 0);
  const std::vector<int> counts(atoms);
  const std::vector<const int*> lists(atoms);
  HostList list;
  list.use({centres, counts.data(), lists.data()});
  const auto chunks = [&] {
    list.build(line, 4);
    cpu::WorkPlan plan;
    plan.make(list, list.centres(), 20, 3);
    return plan.chunks();
  };
  EXPECT_GT(chunks(), 9);
  std::ranges::shuffle(line.positions, std::mt19937(1));
  EXPECT_EQ(chunks(), 3);
}

}  // namespace
}  // namespace dpsinter::test

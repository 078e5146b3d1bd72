#include "train/statistics.h"

#include <numeric>

#include "core/error.h"
#include "core/progress.h"
#include "engine/engines.h"
#include "engine/values.h"
#include "model/radial.h"
#include "systems/neighbor_grid.h"
#include "systems/neighbor_selection.h"

namespace dpsinter::train {
namespace {

struct Moments {
  double count = 0;
  double sum = 0;
  double square = 0;

  void add(double value) { *this = {count + 1, sum + value, square + value * value}; }
  double rms() const { return std::sqrt(square / std::max(count, 1.0)); }
  double mean() const { return count > 0 ? sum / count : 0; }
  double deviation(double least) const {
    return std::sqrt(std::max(square / std::max(count, 1.0) - mean() * mean(), least * least));
  }
};

}  // namespace

std::size_t count_types(const DataSet& data) {
  int highest = virtual_type;
  for (const DataSystem& system : data.systems) {
    system.for_each_piece([&](const Piece& piece) {
      for (const Frame& frame : piece.system.frames) {
        for (const int type : frame.types) highest = std::max(highest, type);
      }
    });
  }
  return highest + 1;
}

NeighborStat count_neighbors(const DataSet& data, std::size_t ntypes, double rcut, bool pooled,
                             int threads) {
  NeighborStat stat{.max_neighbors = std::vector<std::size_t>(pooled ? 1 : ntypes)};
  std::size_t frames = 0;
  for (const DataSystem& system : data.systems) frames += system.size();
  Progress progress("counting neighbours", frames);
  for (const DataSystem& system : data.systems) {
    system.for_each_piece([&](const Piece& piece) {
      for (std::size_t index = 0; index < piece.system.frames.size(); ++index) {
        progress.advance();
        if (system.copies(piece.first + index) == 0) continue;
        with_context(describe_frame(piece.system, index),
                     [&] { add_frame(stat, piece.system.frames[index], rcut, pooled, threads); });
      }
    });
  }
  return stat;
}

void fit_statistics(Block& block, const Sample& sample, bool zero_mean) {
  if (block.is_dpa4c()) return;
  std::vector<Moments> scalar(block.ntypes);
  std::vector<Moments> vector(block.ntypes);
  NeighborGrid grid;
  NeighborSelection selection;
  std::vector<Neighbor> buffer;
  const auto add_centre = [&](std::uint32_t centre) {
    const std::size_t own = grid.sites()[centre].type;
    selection.select(grid.sites(), centre, grid.find(centre, buffer), block.rcut, block.sel,
                     block.ntypes);
    scalar[own].count += block.normalization;
    vector[own].count += 3 * block.normalization;
    for (std::size_t type = 0; type < block.ntypes; ++type) {
      for (const Neighbor& neighbor : selection.of_type(type)) {
        const double r = std::sqrt(neighbor.r2);
        const double s = switched_inverse(block, r).value;
        scalar[own].sum += s;
        scalar[own].square += s * s;
        vector[own].square += std::pow(s * r / (r + block.protection), 2);
      }
    }
  };
  sample.for_each([&](const Example& example) {
    with_context(describe_frame(*example.system, example.index), [&] {
      grid.build(example.frame(), block.rcut);
      std::ranges::for_each(grid.centres(), add_centre);
    });
  });
  for (std::size_t index = 0; index < block.pairs.size(); ++index) {
    const std::size_t own = index / block.ntypes;
    // These bounds are DeePMD-kit's.
    const double least = scalar[own].count > 0 ? 0.01 : 1 / block.rcut;
    block.pairs[index].mean = zero_mean ? 0 : scalar[own].mean();
    block.pairs[index].scalar_std = scalar[own].deviation(least);
    block.pairs[index].vector_std = vector[own].deviation(least);
  }
}

void calibrate_dpa4c(Model& model, const Sample& sample, int threads) {
  // Perfect crystals have invariants that vanish, and masses that do not vary.
  constexpr double least_size = 1e-12;
  constexpr double least_mass_deviation = 1e-3;
  const std::size_t size = model.descriptor_size();
  std::vector<Moments> columns(size);
  const auto evaluator = make_evaluator(
      std::make_shared<const Model>(with_every_type_selected(model)), {.threads = threads});
  sample.for_each([&](const Example& example) {
    const Frame& frame = example.frame();
    const Result result = with_context(describe_frame(*example.system, example.index), [&] {
      return evaluator->compute(frame, {.descriptor = true, .values = !model.head().is_energy()});
    });
    for (std::size_t i = 0; i < result.descriptor.size(); ++i) {
      if (frame.types[i / size] != virtual_type) columns[i % size].add(result.descriptor[i]);
    }
  });
  Moments types;
  for (const double value : model.blocks[0].types.values.values) types.add(value);
  auto& family = std::get<Dpa4c>(model.blocks[0].family);
  const std::size_t masses = size - family.channels - 2;
  for (std::size_t i = 0; i < masses + 2; ++i) {
    const double own = i < masses ? columns[i].rms() : columns[i].deviation(least_mass_deviation);
    if (own > least_size) family.deviation.values[i] = own / types.rms();
    if (i >= masses) family.mean.values[i] = columns[i].mean();
  }
}

InputScaling fit_scaling(const Sample& sample, std::vector<double> Frame::*values, std::size_t size,
                         double least) {
  if (size == 0) return {};
  std::vector<Moments> columns(size);
  sample.for_each([&](const Example& example) {
    const Frame& frame = example.frame();
    for (std::size_t i = 0; i < (frame.*values).size(); ++i) {
      if (values == &Frame::aparam && frame.types[i / size] == virtual_type) continue;
      columns[i % size].add((frame.*values)[i]);
    }
  });
  InputScaling scaling{Array::of(std::vector<double>(size)), Array::of(std::vector<double>(size))};
  for (std::size_t i = 0; i < size; ++i) {
    scaling.mean.values[i] = columns[i].mean();
    scaling.inverse_std.values[i] = 1 / columns[i].deviation(least);
  }
  return scaling;
}

}  // namespace dpsinter::train

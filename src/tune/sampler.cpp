#include "tune/sampler.h"

#include <algorithm>
#include <numeric>

namespace dpsinter::tune {
namespace {

// The RMS error of this many atoms scatters by 2%.
constexpr double wanted_core_atoms = 400;
// The core stops growing before the sample passes this size, as it would from a gas into a solid.
constexpr double most_sample_atoms = 16000;
// The core's half width is a term of the series that starts here, in Å, and grows by this factor.
constexpr double least_half_width = 2;
constexpr double half_width_factor = 1.1;
constexpr std::size_t half_widths = 64;

// An atom's depth is the half width of the smallest box around the anchor that holds it. The box
// has the shape of the cell. Depths differ by no more than distances do, so a box that is wider by
// the cutoff holds all the neighbours of the atoms in a smaller one.
std::vector<double> depths_from(const Vec3& anchor, const Frame& frame) {
  const Mat3 inverse = reciprocal(reduced_basis(frame.cell));
  const Vec3 heights = {1 / norm(inverse[0]), 1 / norm(inverse[1]), 1 / norm(inverse[2])};
  std::vector<double> depths(frame.size());
  for (std::size_t atom = 0; atom < frame.size(); ++atom) {
    const Vec3 offset = add(frame.positions[atom], anchor, -1);
    for (int axis = 0; axis < 3; ++axis) {
      double fraction = dot(inverse[axis], offset);
      if (frame.cell.periodic[axis]) fraction -= std::round(fraction);
      depths[atom] = std::max(depths[atom], std::abs(fraction) * heights[axis]);
    }
    if (frame.types[atom] == virtual_type) depths[atom] = HUGE_VAL;
  }
  return depths;
}

double core_half_width(const std::vector<double>& depths, double rcut, const Ranks& ranks) {
  std::array<double, half_widths> widths{};
  for (std::size_t i = 0; i < half_widths; ++i)
    widths[i] = least_half_width * std::pow(half_width_factor, i);
  const auto counts_within = [&](double margin) {
    std::array<double, half_widths + 1> counts{};
    for (const double depth : depths)
      counts[std::ranges::upper_bound(widths, depth - margin) - widths.begin()] += 1;
    ranks.sum(counts);
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
    return counts;
  };
  const auto core = counts_within(0);
  const auto all = counts_within(2 * rcut);
  std::size_t chosen = 0;
  while (chosen + 1 < half_widths && core[chosen] < wanted_core_atoms &&
         all[chosen + 1] <= most_sample_atoms)
    ++chosen;
  return widths[chosen];
}

// Returns the rows of all ranks, in the order of the ranks.
std::vector<double> gather(const std::vector<double>& own, const Ranks& ranks) {
  std::vector<double> sizes(ranks.count);
  sizes[ranks.rank] = static_cast<double>(own.size());
  ranks.sum(sizes);
  const auto size_of_first = [&](std::size_t count) {
    return static_cast<std::size_t>(std::reduce(sizes.data(), sizes.data() + count));
  };
  std::vector<double> all(size_of_first(ranks.count));
  std::ranges::copy(own, all.data() + size_of_first(ranks.rank));
  ranks.sum(all);
  return all;
}

Vec3 random_place(const Frame& own, const Ranks& ranks, Random& random) {
  std::size_t atom = random.next() % std::max<std::size_t>(own.size(), 1);
  const std::size_t atoms = own.real_atoms();
  while (atoms > 0 && own.types[atom] == virtual_type) atom = (atom + 1) % own.size();
  return draw_place(atoms > 0 ? own.positions[atom] : Vec3{}, atoms, ranks, random)
      .value_or(Vec3{});
}

}  // namespace

std::optional<Vec3> draw_place(const Vec3& place, std::size_t weight, const Ranks& ranks,
                               Random& random) {
  std::vector<double> weights = gather({static_cast<double>(weight)}, ranks);
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  if (weights.back() == 0) return std::nullopt;
  const std::size_t rank =
      std::ranges::upper_bound(weights, random.uniform() * weights.back()) - weights.begin();
  Vec3 chosen = rank == ranks.rank ? place : Vec3{};
  ranks.sum(chosen);
  return chosen;
}

Sample take_sample(const Frame& own, const Model& model, std::optional<Vec3> anchor,
                   const Ranks& ranks, Random& random) {
  const std::vector<double> depths =
      depths_from(anchor ? *anchor : random_place(own, ranks, random), own);
  auto atoms = static_cast<double>(own.real_atoms());
  ranks.sum({&atoms, 1});
  const double rcut = model.rcut();
  const double core = atoms <= most_atoms_whole ? HUGE_VAL : core_half_width(depths, rcut, ranks);

  // A row has an atom's depth, type, position and aparam.
  const std::size_t parameters = model.aparam.size();
  std::vector<double> rows;
  for (std::size_t atom = 0; atom < own.size(); ++atom) {
    if (depths[atom] >= core + 2 * rcut) continue;
    rows.insert(rows.end(), {depths[atom], static_cast<double>(own.types[atom])});
    std::ranges::copy(own.positions[atom], std::back_inserter(rows));
    std::copy_n(own.aparam.data() + atom * parameters, parameters, std::back_inserter(rows));
  }
  rows = gather(rows, ranks);

  Sample sample{{.cell = own.cell, .fparam = own.fparam}};
  Frame& frame = sample.frame;
  for (const double* row = rows.data(); row < rows.data() + rows.size(); row += 5 + parameters) {
    sample.core.push_back(row[0] < core);
    frame.ghosts.push_back(row[0] >= core + rcut);
    frame.types.push_back(static_cast<int>(row[1]));
    frame.positions.push_back({row[2], row[3], row[4]});
    frame.aparam.insert(frame.aparam.end(), row + 5, row + 5 + parameters);
  }
  if (static_cast<double>(frame.centre_count()) == atoms) sample.core.assign(frame.size(), true);
  sample.notable.resize(frame.size());
  return sample;
}

}  // namespace dpsinter::tune

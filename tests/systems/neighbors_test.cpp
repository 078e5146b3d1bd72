// Neighbour search, selection and statistics, against brute force over periodic images.
#include <rapidcheck.h>

#include <algorithm>
#include <random>

#include "support/files.h"
#include "systems/neighbor_grid.h"
#include "systems/neighbor_selection.h"
#include "systems/neighbor_stat.h"

namespace dpsinter::test {
namespace {

using Counts = std::vector<std::size_t>;

// Pairs this close to the cutoff, in Å, may fall on either side of it.
constexpr double tolerance = 1e-7;

struct Pair {
  std::uint32_t atom;
  Vec3 offset;
};

// Each centre's neighbours. A frame's vectors are all independent here, even on open axes.
std::vector<Pair> brute_force(const Frame& frame, std::size_t centre, double rcut) {
  const Mat3 inverse = reciprocal(frame.cell.vectors);
  std::vector<Pair> pairs;
  for (std::uint32_t atom = 0; atom < frame.size(); ++atom) {
    if (frame.types[atom] == virtual_type) continue;
    const Vec3 direct = add(frame.positions[atom], frame.positions[centre], -1);
    std::array<int, 3> low{};
    std::array<int, 3> high{};
    for (int k = 0; k < 3; ++k) {
      if (!frame.cell.periodic[k]) continue;
      low[k] = static_cast<int>(std::floor(-dot(inverse[k], direct) - rcut * norm(inverse[k])));
      high[k] = static_cast<int>(std::ceil(-dot(inverse[k], direct) + rcut * norm(inverse[k])));
    }
    for (int a = low[0]; a <= high[0]; ++a) {
      for (int b = low[1]; b <= high[1]; ++b) {
        for (int c = low[2]; c <= high[2]; ++c) {
          const Vec3 offset = add(direct, combine(frame.cell.vectors, {1.0 * a, 1.0 * b, 1.0 * c}));
          const bool itself = atom == centre && a == 0 && b == 0 && c == 0;
          if (!itself && norm(offset) < rcut) pairs.push_back({atom, offset});
        }
      }
    }
  }
  return pairs;
}

bool agrees_with_brute_force(NeighborGrid& grid, const Frame& frame, double rcut) {
  validate(frame);
  grid.build(frame, rcut);
  std::vector<bool> visited(frame.size());
  std::vector<Neighbor> buffer;
  for (const std::uint32_t centre : grid.centres()) {
    const Site& at = grid.sites()[centre];
    if (visited[at.atom] || at.type == virtual_type) return false;
    visited[at.atom] = true;
    std::vector<Pair> left = brute_force(frame, at.atom, rcut + tolerance);
    for (const Neighbor& neighbor : grid.find(centre, buffer)) {
      const Site& site = grid.sites()[neighbor.site];
      const Vec3 offset = add(site.position, at.position, -1);
      const auto same = [&](const Pair& pair) {
        return pair.atom == site.atom && norm(add(pair.offset, offset, -1)) < tolerance;
      };
      if (std::erase_if(left, same) != 1 || neighbor.type != frame.types[site.atom] ||
          std::abs(std::sqrt(neighbor.r2) - norm(offset)) > tolerance) {
        return false;
      }
    }
    for (const Pair& pair : left) {
      if (norm(pair.offset) < rcut - tolerance) return false;
    }
  }
  return grid.centres().size() == frame.real_atoms();
}

class Random {
 public:
  // For use inside a property.
  Random() : engine_(*rc::gen::resize(100, rc::gen::noShrink(rc::gen::arbitrary<unsigned>()))) {}

  double between(double low, double high) { return low + (high - low) * engine_() / 0x1p32; }
  int below(int count) { return static_cast<int>(engine_() % count); }
  Vec3 vector(double low, double high) {
    return {between(low, high), between(low, high), between(low, high)};
  }

  // A skewed cell of either handedness, with bit k of `periodic` for axis k, and atoms of three
  // types and virtual ones, inside the cell and out.
  Frame frame(double side, int atoms, int periodic) {
    Frame made;
    for (int k = 0; k < 3; ++k) {
      made.cell.vectors[k] = vector(-0.3 * side, 0.3 * side);
      made.cell.vectors[k][k] = side * between(1, 1.5) * (below(4) == 0 ? -1 : 1);
      made.cell.periodic[k] = (periodic >> k & 1) != 0;
    }
    made.cell.vectors[1] = add(made.cell.vectors[1], made.cell.vectors[0], below(4) - 1);
    for (int atom = 0; atom < atoms; ++atom) {
      Vec3 fraction = vector(0, 1);
      for (int k = 0; k < 3; ++k) fraction[k] += made.cell.periodic[k] ? below(7) - 3 : 0;
      made.positions.push_back(combine(made.cell.vectors, fraction));
      made.types.push_back(below(8) == 0 ? virtual_type : below(3));
    }
    return made;
  }

 private:
  std::mt19937 engine_;
};

// Checks the frames that `make` gives for every mix of periodic axes, with one grid for all.
void check_grid(const std::function<Frame(Random&, int)>& make) {
  NeighborGrid grid;
  EXPECT_TRUE(rc::check([&] {
    Random random;
    for (int periodic = 0; periodic < 8; ++periodic) {
      const Frame frame = make(random, periodic);
      RC_ASSERT(agrees_with_brute_force(grid, frame, random.between(2, 4)));
    }
  }));
}

TEST(NeighborGrid, SkewedCells) {
  check_grid([](Random& random, int periodic) { return random.frame(8, 24, periodic); });
}

TEST(NeighborGrid, CellsSmallerThanTheCutoff) {
  check_grid([](Random& random, int periodic) { return random.frame(1.3, 2, periodic); });
}

TEST(NeighborGrid, AtomsOnFacesEdgesAndCorners) {
  check_grid([](Random& random, int periodic) {
    Frame frame = random.frame(3.5, 8, periodic);
    for (Vec3& position : frame.positions) {
      Vec3 fraction = random.vector(-2, 3);
      for (double& x : fraction) x = std::round(x) / 2 + 1e-16 * (random.below(3) - 1);
      position = combine(frame.cell.vectors, fraction);
    }
    return frame;
  });
}

TEST(NeighborGrid, NeighboursJustInsideTheCutoffInEveryDirection) {
  NeighborGrid grid;
  EXPECT_TRUE(rc::check([&] {
    Random random;
    const double rcut = random.between(2, 9);
    // The second atom moves the grid's origin, so that the first lies anywhere in its bin.
    Frame frame;
    frame.positions = {Vec3{}, random.vector(-3 * rcut, -2 * rcut)};
    constexpr std::size_t shell = 3000;
    for (std::size_t i = 0; i < shell; ++i) {
      const Vec3 direction = random.vector(-1, 1);
      frame.positions.push_back(scaled(direction, (rcut - tolerance) / norm(direction)));
    }
    frame.types.resize(frame.positions.size());
    grid.build(frame, rcut);
    const auto first = std::ranges::find(grid.sites(), 0, &Site::atom) - grid.sites().begin();
    std::vector<Neighbor> buffer;
    RC_ASSERT(grid.find(static_cast<std::uint32_t>(first), buffer).size() == shell);
  }));
}

TEST(NeighborGrid, ClustersAMillionAngstromsApart) {
  check_grid([](Random& random, int periodic) {
    Frame frame = random.frame(3e6, 24, periodic);
    const Vec3 far = random.vector(-1e6, 1e6);
    for (Vec3& position : frame.positions)
      position = add(random.vector(-4, 4), far, random.below(2));
    return frame;
  });
}

TEST(NeighborGrid, EmptyFramesAndLoneAtoms) {
  check_grid(
      [](Random& random, int periodic) { return random.frame(3, random.below(2), periodic); });
}

TEST(NeighborGrid, IgnoresTheVectorsOfOpenAxesAndThePositionsOfVirtualAtoms) {
  const Frame wire{.cell = {{{{}, {0, 1, 1}, {}}}, {false, true, false}},
                   .positions = {{5, 5, 5}, {NAN, NAN, NAN}},
                   .types = {0, virtual_type}};
  validate(wire);
  NeighborGrid grid;
  grid.build(wire, 3);
  std::vector<Neighbor> buffer;
  ASSERT_EQ(grid.centres().size(), 1);
  EXPECT_EQ(grid.find(grid.centres()[0], buffer).size(), 4);
}

// A cubic lattice with two types on alternate planes.
Frame crystal(double spacing, const std::array<std::size_t, 3>& counts) {
  const Mat3 vectors{{{2 * spacing, 0, 0}, {0, spacing, 0}, {0, 0, spacing}}};
  return replicate({{vectors, {true, true, true}}, {{0, 0, 0}, {spacing, 0, 0}}, {0, 1}}, counts);
}

TEST(NeighborGrid, RefusesACellInTheWrongUnits) {
  EXPECT_THAT(error_of([] {
                NeighborGrid().build(crystal(1e-3, {1, 1, 1}), 6);
              }),
              testing::HasSubstr("lengths must be in Å"));
}

struct Kept {
  std::vector<std::vector<Vec3>> offsets;  // Of each type, sorted.
  bool dropped;
};

Kept select_around(const Frame& frame, std::uint32_t atom, double rcut, const Counts& sel) {
  NeighborGrid grid;
  grid.build(frame, rcut + 1);
  const std::vector<Site>& sites = grid.sites();
  const std::uint32_t centre = *std::find_if(grid.centres().begin(), grid.centres().end(),
                                             [&](auto site) { return sites[site].atom == atom; });
  std::vector<Neighbor> buffer;
  NeighborSelection selection;
  Kept kept{.dropped =
                selection.select(sites, centre, grid.find(centre, buffer), rcut, sel, sel.size())};
  for (std::size_t type = 0; type < sel.size(); ++type) {
    std::vector<Vec3>& offsets = kept.offsets.emplace_back();
    for (const Neighbor& neighbor : selection.of_type(type)) {
      offsets.push_back(add(sites[neighbor.site].position, sites[centre].position, -1));
    }
    std::sort(offsets.begin(), offsets.end());
  }
  return kept;
}

TEST(NeighborSelection, KeepsTheNearestOfEachType) {
  const Frame line{
      .positions = {{0, 0, 0}, {3, 0, 0}, {-1, 0, 0}, {2, 0, 0}, {2.5, 0, 0}, {4.5, 0, 0}},
      .types = {0, 0, 0, 0, 1, 1}};
  const Kept kept = select_around(line, 0, 4, {2, 2});
  EXPECT_TRUE(kept.dropped);
  EXPECT_EQ(kept.offsets[0], (std::vector<Vec3>{{-1, 0, 0}, {2, 0, 0}}));
  EXPECT_EQ(kept.offsets[1], (std::vector<Vec3>{{2.5, 0, 0}}));
  EXPECT_FALSE(select_around(line, 0, 4, {3, 1}).dropped);
}

TEST(NeighborSelection, TiesDoNotDependOnTheOrderOfAtoms) {
  const Frame frame = crystal(2, {2, 3, 3});
  const Kept expected = select_around(frame, 0, 3, {3, 5});
  ASSERT_TRUE(expected.dropped);
  EXPECT_TRUE(rc::check([&] {
    Random random;
    Frame shuffled = frame;
    std::uint32_t centre = 0;
    for (std::uint32_t i = 1; i < frame.size(); ++i) {
      const std::uint32_t j = random.below(static_cast<int>(i) + 1);
      std::swap(shuffled.positions[i], shuffled.positions[j]);
      std::swap(shuffled.types[i], shuffled.types[j]);
      if (j == centre) centre = i;
    }
    const bool same = select_around(shuffled, centre, 3, {3, 5}).offsets == expected.offsets;
    RC_ASSERT(same);
  }));
}

NeighborStat stat_of(const Frame& frame, double rcut, std::size_t counts, int threads = 1) {
  NeighborStat stat{.max_neighbors = Counts(counts)};
  add_frame(stat, frame, rcut, counts == 1, threads);
  return stat;
}

TEST(NeighborSelection, TwoAtomsAtOnePointAreAnError) {
  Frame frame = crystal(2, {1, 1, 1});
  frame.positions[1] = frame.cell.vectors[0];
  const std::string message = "atoms 0 and 1 are at the same point";
  EXPECT_EQ(error_of([&] { select_around(frame, 1, 3, {9, 9}); }), message);
  EXPECT_EQ(error_of([&] { stat_of(frame, 3, 2); }), message);
}

TEST(NeighborStat, AgreesWithBruteForceOverSeveralFrames) {
  EXPECT_TRUE(rc::check([] {
    Random random;
    const double rcut = random.between(0.3, 4);
    NeighborStat stat{.max_neighbors = Counts(3)};
    Counts most(3);
    double nearest = 5;
    for (const int periodic : {random.below(8), 7}) {
      const Frame frame = random.frame(5, 12, periodic);
      add_frame(stat, frame, rcut, false, 2);
      for (std::size_t atom = 0; atom < frame.size(); ++atom) {
        if (frame.types[atom] == virtual_type) continue;
        Counts counts(3);
        for (const Pair& pair : brute_force(frame, atom, 5)) {
          nearest = std::min(nearest, norm(pair.offset));
          counts[frame.types[pair.atom]] += norm(pair.offset) < rcut ? 1 : 0;
        }
        for (int type = 0; type < 3; ++type) most[type] = std::max(most[type], counts[type]);
      }
    }
    RC_ASSERT(stat.max_neighbors == most);
    RC_ASSERT(std::abs(stat.min_distance.value_or(5) - nearest) < tolerance);
  }));
}

TEST(NeighborStat, FindsTheClosestPairBeyondTheCutoff) {
  const auto dimer = [](double r) {
    return Frame{.positions = {{0, 0, 0}, {0, r, 0}}, .types = {0, 1}};
  };
  NeighborStat stat = stat_of(dimer(11), 2, 2);
  EXPECT_FALSE(stat.min_distance.has_value());
  for (const double r : {9.0, 7.0, 8.0}) add_frame(stat, dimer(r), 2, false, 1);
  EXPECT_EQ(stat.min_distance.value_or(0), 7);
  EXPECT_EQ(stat.max_neighbors, (Counts{0, 0}));
}

TEST(NeighborStat, RefusesABadCutoffAndAnUncountedType) {
  Frame frame = crystal(2, {1, 1, 1});
  EXPECT_THAT(error_of([&] { stat_of(frame, NAN, 2); }), testing::HasSubstr("the cutoff is nan"));
  frame.types[1] = 2;
  EXPECT_THAT(error_of([&] { stat_of(frame, 3, 2); }), testing::HasSubstr("atoms of type 2"));
}

TEST(NeighborStat, AHundredThousandAtoms) {
  Frame frame = crystal(2, {25, 50, 40});
  ASSERT_EQ(frame.size(), 100'000);
  frame.positions.back()[2] += 0.125;
  const NeighborStat stat = stat_of(frame, 3, 2, 3);
  EXPECT_EQ(stat.min_distance.value_or(0), 1.875);
  EXPECT_EQ(stat.max_neighbors, (Counts{10, 10}));
  EXPECT_EQ(stat_of(frame, 3, 1).max_neighbors, Counts{18});
}

}  // namespace
}  // namespace dpsinter::test

// NeighborSearch::fill() must give the neighbours that find() gives, on every instruction set.
#include <hwy/targets.h>

#include <numeric>
#include <random>

#include "support/files.h"
#include "systems/host_list.h"
#include "systems/verlet_list.h"

namespace dpsinter::test {
namespace {

void on_every_instruction_set(const std::function<void()>& check) {
  const std::int64_t supported = hwy::SupportedTargets();
  for (const std::int64_t target : {HWY_AVX3, HWY_AVX2, HWY_SSE4, HWY_STATIC_TARGET}) {
    if (target != HWY_STATIC_TARGET && (supported & target) == 0) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

// Every second type is left out, so that a list's place is not its type.
Frame gas(int types, bool periodic, double far = 0) {
  std::mt19937 random(types);
  std::uniform_real_distribution<double> along(0, 9);
  Frame frame{.cell = {{{{9, 0, 0}, {2, 9, 0}, {0, 1, 9}}}, {periodic, periodic, periodic}}};
  for (int atom = 0; atom < 90; ++atom) {
    frame.positions.push_back({along(random) + far * (atom % 2), along(random), along(random)});
    frame.types.push_back(2 * (atom % types) + 1);
  }
  return frame;
}

// Returns the number of centres for which fill() gave up.
template <typename T>
std::size_t expect_edges_as_found(const NeighborSearch& search, double range) {
  std::size_t given_up = 0;
  EdgeBatch<T> edges;
  edges.begin(search.types());
  std::vector<Neighbor> buffer;
  for (const std::uint32_t centre : search.centres()) {
    if (!search.fill(centre, range, edges)) {
      edges.remove_last_row();
      ++given_up;
      continue;
    }
    for (const std::size_t type : search.types()) {
      const EdgeList<T>& list = edges.of_type(type);
      std::size_t edge = list.starts[edges.rows() - 1];
      for (const Neighbor& neighbor : search.find(centre, buffer)) {
        if (neighbor.r2 >= range * range || neighbor.type != static_cast<int>(type)) continue;
        const auto [x, y, z] =
            add(search.sites()[neighbor.site].position, search.sites()[centre].position, -1);
        EXPECT_EQ(list.site.at(edge), neighbor.site);
        EXPECT_EQ(list.offset(edge++),
                  (Vec3{static_cast<T>(x), static_cast<T>(y), static_cast<T>(z)}));
      }
      EXPECT_EQ(edge, list.size());
    }
  }
  return given_up;
}

void expect_edges(const NeighborSearch& search) {
  // The portable code has no vector scan, and leaves every centre to find().
  const bool scans = hwy::SupportedTargets() != HWY_SCALAR;
  const std::size_t expected = scans ? 0 : search.centres().size();
  EXPECT_EQ(expect_edges_as_found<float>(search, 4), expected);
  EXPECT_EQ(expect_edges_as_found<double>(search, 3), expected);
}

// A host lists every other atom as a candidate, with high bits that are not part of the index.
class Host {
 public:
  explicit Host(const Frame& frame) : entries(frame.size()), frame_(frame), centres_(frame.size()) {
    std::iota(centres_.begin(), centres_.end(), 0);
    for (const int centre : centres_) {
      for (const int atom : centres_) {
        if (atom != centre && (atom + centre) % 7 != 0) entries[centre].push_back(atom | 1 << 30);
      }
    }
  }

  const HostList& list() {
    counts_.clear();
    pointers_.clear();
    for (const std::vector<int>& own : entries) {
      counts_.push_back(static_cast<int>(own.size()));
      pointers_.push_back(own.data());
    }
    list_.use({centres_, counts_.data(), pointers_.data(), (1 << 29) - 1});
    list_.build(frame_, 4);
    return list_;
  }

  std::vector<std::vector<int>> entries;

 private:
  const Frame& frame_;
  std::vector<int> centres_;
  std::vector<int> counts_;
  std::vector<const int*> pointers_;
  HostList list_;
};

TEST(Edges, EverySearchFillsWhatItFinds) {
  on_every_instruction_set([] {
    for (const int types : {1, 2, 3, 5}) {
      NeighborGrid grid;
      grid.build(gas(types, true), 4);
      expect_edges(grid);
      VerletList verlet(1, 1);
      verlet.build(gas(types, true), 4);
      expect_edges(verlet);
      Frame frame = gas(types, false);
      expect_edges(Host(frame).list());
      frame.types[3] = frame.types[40] = virtual_type;
      expect_edges(Host(frame).list());
    }
  });
}

TEST(Edges, AnUnusualListIsLeftToFind) {
  Frame frame = gas(2, false);
  frame.positions[11] = frame.positions[12];
  Host host(frame);
  host.entries[0].push_back(0);
  host.entries[1].insert(host.entries[1].begin(), 90);
  host.entries[2].push_back(90);
  host.entries[3].resize(1);
  on_every_instruction_set([&] {
    const HostList& list = host.list();
    EdgeBatch<float> edges;
    edges.begin(list.types());
    for (const std::uint32_t centre : {0, 1, 2, 3, 11, 12})
      EXPECT_FALSE(list.fill(centre, 4, edges));
    std::vector<Neighbor> buffer;
    EXPECT_THAT(error_of([&] { list.find(2, buffer); }), testing::HasSubstr("the neighbour 90"));
  });
}

// A million ångströms from the origin, float32 is 0.06 Å coarse.
TEST(Edges, TheGridMissesNoNeighbourFarFromItsOrigin) {
  const Frame frame = gas(1, false, 9e5);
  on_every_instruction_set([&] {
    NeighborGrid grid;
    grid.build(frame, 4);
    std::vector<Neighbor> buffer;
    for (const std::uint32_t centre : grid.centres()) {
      const auto is_near = [&](const Vec3& other) {
        return norm(add(other, grid.sites()[centre].position, -1)) < 4;
      };
      EXPECT_EQ(grid.find(centre, buffer).size() + 1,
                std::ranges::count_if(frame.positions, is_near));
    }
  });
}

}  // namespace
}  // namespace dpsinter::test

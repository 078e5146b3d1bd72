// Which frames a search learns from, and which it is checked on.
#include <set>

#include "compress/search/frames.h"
#include "formats/model_file.h"
#include "measure/distances.h"
#include "measure/matching.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {
namespace {

// Its fparam says where it came from.
Frame marked_frame(double mark, int type = 0) {
  return {
      .positions = std::vector<Vec3>(200), .types = std::vector<int>(200, type), .fparam = {mark}};
}

std::set<double> marks_of(const search::Systems& systems) {
  std::set<double> marks;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) marks.insert(frame.fparam[0]);
  }
  return marks;
}

search::FrameSets divide_with_free_atoms(const search::Systems& systems, bool structures) {
  const auto field = [](const Frame& frame) {
    return Labels{0, std::vector<double>(3 * frame.size())};
  };
  return search::divide(systems, structures, {field, {12, 12}, 300});
}

TEST(SearchFrames, HeldOutOnesAreFarInTimeInOneFileOrInMany) {
  search::Systems one(1), many;
  for (int i = 0; i < 40; ++i) {
    one[0].frames.push_back(marked_frame(i));
    many.push_back({"frame", {}, {marked_frame(i)}});
  }
  for (const search::Systems& systems : {one, many}) {
    const search::FrameSets sets = divide_with_free_atoms(systems, false);
    EXPECT_LT(*marks_of(sets.learning).rbegin() + 1, *marks_of(sets.tuning).begin());
    EXPECT_LT(*marks_of(sets.tuning).rbegin() + 4, *marks_of(sets.held_out).begin());
  }
}

TEST(SearchFrames, AnElementOnlyAtTheStartOfAFileIsStillChecked) {
  search::Systems systems(1);
  for (int i = 0; i < 100; ++i) systems[0].frames.push_back(marked_frame(i < 20, i < 20));
  EXPECT_EQ(marks_of(divide_with_free_atoms(systems, false).held_out).size(), 2U);
}

TEST(SearchFrames, EveryStructureIsSampledForEachSet) {
  search::Systems systems = {{"several", {}, {marked_frame(5), marked_frame(6), marked_frame(7)}}};
  for (int i = 0; i < 5; ++i) systems.push_back({"one", {}, {marked_frame(i)}});
  const search::FrameSets sets = divide_with_free_atoms(systems, true);
  EXPECT_EQ(marks_of(sets.tuning).size(), 8U);
  EXPECT_EQ(marks_of(sets.held_out).size(), 8U);
}

// With the example's copper, whose forces were trained, in a cell that pairs reach across.
TEST(SearchFrames, SqueezedOnesHavePairsThatFreeRunsDoNot) {
  const std::filesystem::path example = fixture("../../examples/copper");
  const auto model = share(load_model(example / "model.pb"));
  search::Systems systems = read_systems_for(*model, {(example / "data").string()});
  systems[0].frames.resize(1);
  const search::Explorer explorer(model, systems, 300, 1);
  const auto shortest = [&](const System& system) {
    return scan_dimers({system}, 1, model->rcut(), 2).at(0).frames.at(0).positions[1][0] / 0.7;
  };
  const System squeezed = explorer.sampling.squeeze(systems, 1);
  const double usual = shortest(explorer.sampling.sample(systems, 100, 1));
  EXPECT_GT(squeezed.frames.size(), 5U);
  EXPECT_LT(shortest(squeezed), 0.95 * usual);
  EXPECT_GT(shortest(squeezed), 0.6 * usual);
}

}  // namespace
}  // namespace dpsinter::test

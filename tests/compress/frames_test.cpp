// Which frames a search learns from, and which it is checked on.
#include <set>

#include "compress/calibration.h"
#include "compress/search/parts.h"
#include "formats/model_file.h"
#include "measure/distances.h"
#include "measure/matching.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {
namespace {

// Its fparam says where it came from.
Frame marked_frame(double mark, int type = 0) {
  Frame frame{.types = std::vector<int>(200, type), .fparam = {mark}};
  for (int atom = 0; atom < 200; ++atom) frame.positions.push_back({2.5 * atom, 0, 0});
  return frame;
}

std::set<double> marks_of(const Systems& systems) {
  std::set<double> marks;
  for (const System& system : systems) {
    for (const Frame& frame : system.frames) marks.insert(frame.fparam[0]);
  }
  return marks;
}

search::FrameSets divide_with_free_atoms(const Systems& systems, bool structures) {
  const auto field = [](const Frame& frame) {
    return Labels{0, std::vector<double>(3 * frame.size())};
  };
  return search::divide(systems, structures, {field, {12, 12}, {300}});
}

TEST(SearchFrames, EachGoesToOneSetAndEachSetSpansTheInputInOneFileOrInMany) {
  for (const std::size_t count : {20, 37, 100, 263}) {
    Systems one(1), many;
    for (std::size_t i = 0; i < count; ++i) {
      one[0].frames.push_back(marked_frame(static_cast<double>(i)));
      many.push_back({"frame", {}, {one[0].frames.back()}});
    }
    for (const Systems& systems : {one, many}) {
      const search::FrameSets sets = divide_with_free_atoms(systems, false);
      std::set<double> dealt;
      for (const Systems* set : {&sets.learning, &sets.tuning, &sets.held_out}) {
        const std::set<double> marks = marks_of(*set);
        EXPECT_LT(*marks.begin(), 0.35 * count);
        EXPECT_GT(*marks.rbegin(), 0.6 * count);
        for (const double mark : marks) EXPECT_TRUE(dealt.insert(mark).second) << mark;
      }
      // Past that, the tuning frames are thinned.
      if (count <= 100) {
        EXPECT_EQ(dealt.size(), count);
      }
      EXPECT_EQ(count_frames(search::frames_to_check(systems, sets)), count);
    }
  }
}

TEST(SearchFrames, AnUnusualOneIsLearntFromWhereverItLies) {
  for (const std::size_t place : {0, 7, 53, 76, 99, 399}) {
    Systems systems(1);
    systems[0].frames.assign(400, marked_frame(0));
    systems[0].frames[place] = disturbed(marked_frame(1), 0.3, 1, place);
    const search::FrameSets sets = divide_with_free_atoms(systems, false);
    EXPECT_TRUE(marks_of({Calibration(sets.learning, nullptr, 1).sample()}).contains(1)) << place;
    EXPECT_FALSE(marks_of(sets.held_out).contains(1)) << place;
  }
}

TEST(SearchFrames, TheWorstPartsShowWhatAMeanHides) {
  const Systems systems = {{"long"}, {"small"}, {"dynamics from long"}};
  std::vector<std::vector<Errors>> errors = {std::vector<Errors>(1000), std::vector<Errors>(2),
                                             std::vector<Errors>(9)};
  for (std::size_t i = 0; i < 1000; ++i) errors[0][i].force.add(i == 520 ? 0.01 : 0);
  for (Errors& frame : errors[1]) frame.energy_per_atom.add(3e-4);
  for (std::size_t i = 0; i < 9; ++i) errors[2][i].energy_per_atom.add(i == 0 ? 8e-4 : 0);
  const search::WorstParts worst = search::worst_parts(systems, errors, {1e-3, 1e-4});
  EXPECT_EQ(worst.system.system, 1U);
  EXPECT_NEAR(worst.system.share, 3, 1e-12);
  EXPECT_EQ(worst.stretch.first, 516U);
  EXPECT_NEAR(worst.stretch.share, 10 / std::sqrt(5), 1e-12);
  EXPECT_EQ(worst.frame.first, 520U);
  EXPECT_NEAR(worst.share(), 10 / search::frame_allowance, 1e-12);
}

TEST(SearchFrames, AnElementOnlyAtTheStartOfAFileIsStillChecked) {
  Systems systems(1);
  for (int i = 0; i < 100; ++i) systems[0].frames.push_back(marked_frame(i < 20, i < 20));
  EXPECT_EQ(marks_of(divide_with_free_atoms(systems, false).held_out).size(), 2U);
}

TEST(SearchFrames, EveryStructureIsSampledForEachSet) {
  Systems systems = {{"several", {}, {marked_frame(5), marked_frame(6), marked_frame(7)}}};
  for (int i = 0; i < 5; ++i) systems.push_back({"one", {}, {marked_frame(i)}});
  const search::FrameSets sets = divide_with_free_atoms(systems, true);
  EXPECT_EQ(marks_of(sets.tuning).size(), 8U);
  EXPECT_EQ(marks_of(sets.held_out).size(), 8U);
}

// With the example's copper, whose forces were trained, in a cell that pairs reach across.
TEST(SearchFrames, SqueezedOnesHavePairsThatFreeRunsDoNot) {
  const std::filesystem::path example = fixture("../../examples/copper");
  const auto model = share(load_model(example / "model.pb"));
  Systems systems = read_systems_for(*model, {(example / "data").string()});
  systems[0].frames.resize(1);
  const Sampling sampling = sampling_with(model, systems, {300}, 1);
  const auto shortest = [&](const System& system) {
    return scan_dimers({system}, 1, model->rcut(), 2).at(0).frames.at(0).positions[1][0] / 0.7;
  };
  const System squeezed = sampling.squeeze(systems, 1);
  const double usual = shortest(sampling.sample(systems, 100, 1));
  EXPECT_GT(squeezed.frames.size(), 5U);
  EXPECT_LT(shortest(squeezed), 0.95 * usual);
  EXPECT_GT(shortest(squeezed), 0.6 * usual);
}

}  // namespace
}  // namespace dpsinter::test

#include "support/files.h"
#include "workshop.h"

namespace dpsinter::test {
namespace {

TEST(Plan, BadRecipesNameTheKeyAndTheCause) {
  for (const auto& entry : std::vector<std::pair<std::string, std::string>>{
           {"{}", "algorithms is missing"},
           {"[shrink]", "algorithms[0].name \"shrink\" is not supported"},
           {"[half, 3]", "algorithms[1] is 3"},
           {"[radial_rank]", "algorithms[0].rank is missing"},
           {"[{name: radial_rank, rank: 0}]", "rank is 0, expected"},
           {"[{name: radial_rank, rank: []}]", "is an empty list"},
           {"[{name: half, dtipe: float16}]", "did you mean \"dtype\""},
           {"[{name: low_rank, rank: 8, tolerance: 0.1}]", "only one of them"},
           {"[prune]", "or channels or axes is needed"},
           {"[{name: prune, neurons: 8, gradual: true, start: 0.6, end: 0.5}]", "end is 0.5"},
           {"[{name: quantize, bits: 9}]", "bits is 9"},
           {"[{name: tabulate, order: 6}]", "must be 4, 8, 12 or 16"},
           {"{algorithms: [], target: gpu}", "target \"gpu\" is not supported"},
           {"{algorithms: [], training: {step: 5}}", "did you mean \"steps\""}}) {
    EXPECT_THAT(error_of([&] { parse_plan(entry.first, true); }), testing::HasSubstr(entry.second));
  }
}

TEST(Plan, SizesMustFitTheModel) {
  const Workshop shop;
  EXPECT_THAT(error_of([&] { shop.run("[{name: prune, neurons: [16, 32]}]"); }),
              testing::HasSubstr("their widths must be equal"));
  EXPECT_THAT(error_of([&] { shop.run("[{name: radial_rank, rank: [4, 4]}]"); }),
              testing::HasSubstr("rank has 2 numbers, expected one or 1"));
  EXPECT_THAT(
      error_of([&] { run_plan(parse_plan("[{name: low_rank, rank: 4}]", true), shop.model, {}); }),
      testing::HasSubstr("low_rank: it needs frames"));
}

TEST(Plan, AModelsHistoryReplays) {
  const Workshop shop;
  const Model model = shop.run(
      "{algorithms: [cast, {name: radial_rank, rank: 8}, {name: tabulate, order: 8, tolerance: "
      "0.001}, "
      "{name: prune, neurons: 16}, distil], training: {steps: 5}}");
  EXPECT_EQ(shop.run(recorded_plan(model)), model);
}

}  // namespace
}  // namespace dpsinter::test

#include <limits>

#include "core/file.h"
#include "dpsinter/dpsinter.h"
#include "formats/dps/dps.h"
#include "formats/model_file.h"
#include "support/files.h"
#include "support/models.h"
#include "systems/neighbor_grid.h"

namespace dpsinter::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string message_of(dpsinter_status status) {
  return status == DPSINTER_ERROR ? dpsinter_message() : "(no error)";
}

// A model with two fparam and one aparam, and a frame for it.
class CApi : public testing::Test {
 protected:
  void SetUp() override {
    const dpsinter_options options = {
        .size = sizeof options,
        .threads = 2,
        .warn = [](const char* message, void* to) { *static_cast<std::string*>(to) += message; },
        .warn_data = &warnings};
    ASSERT_EQ(dpsinter_load(path.c_str(), &options, &model), DPSINTER_OK) << dpsinter_message();
  }
  void TearDown() override { dpsinter_free(model); }

  static dpsinter_atoms atoms_of(const Frame& from) {
    return {.size = sizeof(dpsinter_atoms),
            .count = from.size(),
            .positions = from.positions.front().data(),
            .types = from.types.data(),
            .fparam = from.fparam.data(),
            .aparam = from.aparam.data()};
  }

  dpsinter_outputs outputs_for(std::size_t count) {
    result = {.forces = std::vector<double>(3 * count),
              .atomic_energy = std::vector<double>(count),
              .atomic_virial = std::vector<double>(9 * count)};
    return {sizeof(dpsinter_outputs),    &result.energy,
            result.forces.data(),        result.virial.data(),
            result.atomic_energy.data(), result.atomic_virial.data()};
  }

  dpsinter_status compute(const dpsinter_atoms& atoms, const int* periodic = nullptr) {
    const dpsinter_outputs outputs = outputs_for(frame.size());
    return dpsinter_compute(model, &atoms, frame.cell.vectors[0].data(), periodic, &outputs);
  }

  Result expected() const {
    Result full =
        make_evaluator(data, {Engine::reference})->compute(frame, {.atomic_virial = true});
    full.overflowed_atoms = 0;
    return full;
  }

  const std::string path = fixture("models/params/model.pb");
  const std::shared_ptr<const Model> data = share(load_model(path));
  Frame frame = random_frame(*data, 14);
  dpsinter_model* model = nullptr;
  std::string warnings;
  Result result;
};

TEST_F(CApi, ATunedModelGoesOverToFloat32AndReportsItsRun) {
  const dpsinter_atoms atoms = atoms_of(frame);
  const double* cell = frame.cell.vectors[0].data();
  EXPECT_THAT(message_of(dpsinter_tune(model, &atoms, cell, nullptr, 0)),
              HasSubstr("without options.tuning"));
  dpsinter_free(model);
  std::string log;
  const dpsinter_tuning tuning = {
      .size = sizeof tuning,
      .max_force_error = 0.01,
      .inform = [](const char* line, void* to) { *static_cast<std::string*>(to) += line; },
      .data = &log};
  const dpsinter_options options = {.size = sizeof options, .threads = 1, .tuning = &tuning};
  ASSERT_EQ(dpsinter_load(path.c_str(), &options, &model), DPSINTER_OK) << dpsinter_message();
  for (int step = 0; step < 5000 && log.find("switched") == std::string::npos; ++step) {
    ASSERT_EQ(compute(atoms), DPSINTER_OK);
    ASSERT_EQ(dpsinter_tune(model, &atoms, cell, nullptr, step), DPSINTER_OK);
  }
  EXPECT_THAT(log, HasSubstr("switched to the original in float32"));
  ASSERT_EQ(compute(atoms), DPSINTER_OK);
  dpsinter_run run = {.size = sizeof run};
  ASSERT_EQ(dpsinter_describe_run(model, &run), DPSINTER_OK);
  EXPECT_EQ(run.switches, 1U);
  const double error = largest_difference(result.forces, expected().forces);
  EXPECT_GT(error, 1e-9);
  EXPECT_LT(error, 1e-4);
  ASSERT_EQ(dpsinter_end_run(model), DPSINTER_OK);
  EXPECT_THAT(log, HasSubstr("every step ran on the original, in float32"));
}

TEST_F(CApi, GivesTheWeightsOfAGuardAndZerosWithoutOne) {
  const TempFolder folder;
  const auto guarded = share(with_random_guard(*data, frame));
  write_file(folder / "guarded.dps", write_dps(*guarded));
  const Result wanted = make_evaluator(guarded, {Engine::reference})->compute(frame);
  for (const bool has_guard : {false, true}) {
    if (has_guard) {
      dpsinter_free(model);
      ASSERT_EQ(dpsinter_load((folder / "guarded.dps").c_str(), nullptr, &model), DPSINTER_OK);
    }
    dpsinter_description about = {.size = sizeof about};
    ASSERT_EQ(dpsinter_describe(model, &about), DPSINTER_OK);
    EXPECT_EQ(about.guarded, has_guard ? 1U : 0U);
    std::vector<double> weights(frame.size(), -1);
    std::size_t count = 99;
    const dpsinter_atoms atoms = atoms_of(frame);
    const dpsinter_outputs outputs = {
        .size = sizeof outputs, .guard_weights = weights.data(), .atoms_on_original = &count};
    ASSERT_EQ(dpsinter_compute(model, &atoms, frame.cell.vectors[0].data(), nullptr, &outputs),
              DPSINTER_OK);
    EXPECT_EQ(count, has_guard ? wanted.atoms_on_original : 0);
    EXPECT_LT(largest_difference(
                  weights, has_guard ? wanted.guard_weights : std::vector<double>(frame.size())),
              1e-6);
  }
}

TEST_F(CApi, DescribesTheModel) {
  dpsinter_description about = {.size = sizeof about};
  ASSERT_EQ(dpsinter_describe(model, &about), DPSINTER_OK);
  EXPECT_EQ(about.rcut, data->rcut());
  EXPECT_THAT(std::vector<std::string>(about.type_map, about.type_map + about.types),
              ElementsAre("Cu", "Ag"));
  EXPECT_THAT((std::array{about.dim_fparam, about.dim_aparam, about.threads}),
              ElementsAre(2, 1, 2));
  EXPECT_STREQ(about.engine, "cpu");
  EXPECT_STREQ(about.precision, "float64");
}

TEST_F(CApi, ComputesFromACellWithAnyPeriodicAxes) {
  ASSERT_EQ(compute(atoms_of(frame)), DPSINTER_OK);
  EXPECT_TRUE(agree(result, expected(), 1e-8));
  const std::array<int, 3> slab = {1, 0, 1};
  frame.cell.periodic = {true, false, true};
  ASSERT_EQ(compute(atoms_of(frame), slab.data()), DPSINTER_OK);
  EXPECT_TRUE(agree(result, expected(), 1e-8));
}

TEST_F(CApi, ComputesFromAListWithGhostsAndMarkedEntries) {
  // The grid's sites play the host's atoms and ghosts. One more atom is left out by its type.
  NeighborGrid grid;
  grid.build(frame, data->rcut() + 1);
  Frame host{.fparam = frame.fparam};
  for (const Site& site : grid.sites()) {
    host.positions.push_back(site.position);
    host.types.push_back(site.type);
    host.aparam.push_back(frame.aparam[site.atom]);
  }
  const int left_out = static_cast<int>(host.size());
  host.positions.push_back({std::numeric_limits<double>::quiet_NaN(), 0, 0});
  host.types.push_back(-1);
  host.aparam.push_back(0);

  std::vector<int> centres(grid.centres().rbegin(), grid.centres().rend());
  std::vector<std::vector<int>> entries(host.size());
  std::vector<int> counts(host.size());
  std::vector<const int*> lists(host.size());
  std::vector<Neighbor> buffer;
  for (const int i : centres) {
    entries[i] = {left_out};
    for (const Neighbor& j : grid.find(i, buffer))
      entries[i].push_back(static_cast<int>(j.site | j.site << 30));
    counts[i] = static_cast<int>(entries[i].size());
    lists[i] = entries[i].data();
  }
  centres.push_back(left_out);
  dpsinter_neighbors list = {sizeof list,   centres.size(), centres.data(),
                             counts.data(), lists.data(),   (1U << 30) - 1};
  const dpsinter_atoms atoms = atoms_of(host);
  const dpsinter_outputs outputs = outputs_for(host.size());
  const auto listed = [&] { return dpsinter_compute_listed(model, &atoms, &list, &outputs); };
  ASSERT_EQ(listed(), DPSINTER_OK) << dpsinter_message();

  const Result with_ghosts = result;
  Result folded = with_ghosts;
  for (auto member : {&Result::forces, &Result::atomic_energy, &Result::atomic_virial}) {
    const std::size_t width = (with_ghosts.*member).size() / host.size();
    (folded.*member).assign(width * frame.size(), 0);
    for (std::size_t i = 0; i < width * grid.sites().size(); ++i) {
      (folded.*member)[width * grid.sites()[i / width].atom + i % width] +=
          (with_ghosts.*member)[i];
    }
  }
  EXPECT_TRUE(agree(folded, expected(), 1e-8));

  list.mask = 0;
  EXPECT_THAT(message_of(listed()), HasSubstr("has the neighbour"));
  counts[centres[0]] = -1;
  EXPECT_THAT(message_of(listed()), HasSubstr("has -1 listed neighbours"));
  centres = std::vector(centres.size(), centres[1]), list.centres = centres.data();
  EXPECT_THAT(message_of(listed()), HasSubstr("a centre of the neighbour list twice"));
  centres[0] = -1;
  EXPECT_THAT(message_of(listed()), HasSubstr("has the centre -1"));
  EXPECT_EQ(result, with_ghosts);
}

TEST_F(CApi, NoAtomsHaveNoEnergy) {
  const dpsinter_atoms atoms = {.size = sizeof atoms, .fparam = frame.fparam.data()};
  const dpsinter_neighbors list = {.size = sizeof list};
  const dpsinter_outputs outputs = outputs_for(0);
  result.energy = 1;
  ASSERT_EQ(dpsinter_compute_listed(model, &atoms, &list, &outputs), DPSINTER_OK);
  EXPECT_EQ(result.energy, 0);
}

TEST_F(CApi, AFailureNamesAtomsByTheirIdsAndLeavesTheModelUsable) {
  Frame bad = frame;
  bad.positions[5] = bad.positions[2];
  std::vector<std::int64_t> ids(bad.size());
  ids[2] = 20;
  ids[5] = 5'000'000'000;
  dpsinter_atoms atoms = atoms_of(bad);
  EXPECT_EQ(message_of(compute(atoms)), "atoms 2 and 5 are at the same point");
  atoms.ids = ids.data();
  EXPECT_EQ(message_of(compute(atoms)), "atoms 20 and 5000000000 are at the same point");
  atoms.aparam = nullptr;
  EXPECT_EQ(message_of(compute(atoms)), "the model needs atoms.aparam, which is NULL");
  ASSERT_EQ(compute(atoms_of(frame)), DPSINTER_OK);
  EXPECT_TRUE(agree(result, expected(), 1e-8));
}

TEST_F(CApi, WarningsGoToTheCallback) {
  frame = replicate(frame, {2, 2, 1});
  for (Vec3& vector : frame.cell.vectors) vector = scaled(vector, 0.5);
  for (Vec3& position : frame.positions) position = scaled(position, 0.5);
  ASSERT_EQ(compute(atoms_of(frame)), DPSINTER_OK);
  EXPECT_THAT(warnings, HasSubstr("56 of 56 atoms have more neighbours"));

  dpsinter_overflow tally = {.size = sizeof tally};
  ASSERT_EQ(dpsinter_take_overflow(model, &tally), DPSINTER_OK);
  EXPECT_THAT(
      (std::array{tally.frames, tally.overflowed_frames, tally.atoms, tally.overflowed_atoms}),
      ElementsAre(1, 1, 56, 56));
  ASSERT_EQ(tally.sel_count, 2);
  EXPECT_GT(tally.needed_sel[1], tally.sel[1]);
  EXPECT_THAT(tally.summary, HasSubstr(fmt::format("sel [{}, {}] would", tally.needed_sel[0],
                                                   tally.needed_sel[1])));
  ASSERT_EQ(dpsinter_take_overflow(model, &tally), DPSINTER_OK);
  EXPECT_STREQ(tally.summary, "");
}

TEST_F(CApi, NoFparamStandsForTheDefaultIfThereIsOne) {
  dpsinter_atoms atoms = atoms_of(frame);
  atoms.fparam = nullptr;
  dpsinter_description about = {.size = sizeof about};
  ASSERT_EQ(dpsinter_describe(model, &about), DPSINTER_OK);
  EXPECT_EQ(about.default_fparam, nullptr);
  EXPECT_EQ(message_of(compute(atoms)), "the model needs atoms.fparam, which is NULL");

  dpsinter_free(model);
  ASSERT_EQ(dpsinter_load(fixture("torch/default-fparam/model.dp").c_str(), nullptr, &model),
            DPSINTER_OK);
  ASSERT_EQ(dpsinter_describe(model, &about), DPSINTER_OK);
  ASSERT_THAT(std::vector(about.default_fparam, about.default_fparam + about.dim_fparam),
              ElementsAre(0.25, -1.5));
  const auto energy_with = [&](const double* fparam) {
    atoms.fparam = fparam;
    EXPECT_EQ(compute(atoms), DPSINTER_OK) << dpsinter_message();
    return result.energy;
  };
  const double given = energy_with(frame.fparam.data());
  const double by_default = energy_with(nullptr);
  EXPECT_NE(by_default, given);
  EXPECT_EQ(by_default, energy_with(about.default_fparam));
}

TEST_F(CApi, StructsCanBeNewerButNotCutShort) {
  struct {
    dpsinter_description about;
    std::size_t later = 7;
  } larger{{.size = sizeof larger}};
  ASSERT_EQ(dpsinter_describe(model, &larger.about), DPSINTER_OK);
  EXPECT_EQ(larger.about.size, sizeof larger.about);
  EXPECT_EQ(larger.later, 7);

  struct {
    dpsinter_atoms atoms;
    std::size_t later = 0;
  } newer{atoms_of(frame)};
  newer.atoms.size = sizeof newer;
  EXPECT_EQ(compute(newer.atoms), DPSINTER_OK);
  newer.later = 1;
  EXPECT_THAT(message_of(compute(newer.atoms)), HasSubstr("atoms sets a member that dpsinter"));
  EXPECT_THAT(message_of(compute({.size = sizeof(void*)})), HasSubstr("atoms.size is 8"));
}

TEST_F(CApi, LoadingFailsWithAMessageAndNoModel) {
  dpsinter_model* other = model;
  EXPECT_THAT(message_of(dpsinter_load("absent.pb", nullptr, &other)), HasSubstr("absent.pb: "));
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(message_of(dpsinter_load(nullptr, nullptr, &other)), "path is NULL");
  EXPECT_EQ(message_of(dpsinter_describe(nullptr, nullptr)), "model is NULL");
  const dpsinter_options options = {.size = sizeof options, .threads = -1};
  EXPECT_THAT(message_of(dpsinter_load(path.c_str(), &options, &other)), HasSubstr("thread count"));
}

}  // namespace
}  // namespace dpsinter::test

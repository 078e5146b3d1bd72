// The device's neighbours, in every kind of cell and from a host program's list.
#include <numbers>

#include "device.h"
#include "engine/cuda/kernels/search.h"
#include "systems/host_list.h"

namespace dpsinter::test {
namespace {

Model plain_model(std::vector<std::size_t> sel = {60, 60}) {
  return random_model({.sel = std::move(sel), .embedding = {2, 4}, .axes = 2, .fitting = {4}});
}

TEST(CudaSearch, EveryMixOfPeriodicAxesFromOneAtomUp) {
  const Model model = plain_model();
  std::vector<Frame> frames = {{}, {.positions = {{1, 2, 3}}, .types = {virtual_type}}};
  for (std::uint32_t seed = 0; seed < 16; ++seed) {
    Frame& frame = frames.emplace_back(random_frame(model, 1 + seed * seed / 6, seed));
    for (int axis = 0; axis < 3; ++axis) frame.cell.periodic[axis] = (~seed >> axis & 1) != 0;
    if (seed > 4) frame.types[1] = virtual_type;
    for (Vec3& position : frame.positions) position = add(position, {-70, 31, 0.5});
  }
  expect_gpu_agrees(model, frames);
}

TEST(CudaSearch, ALongCellAndAVastOne) {
  const Model model = plain_model();
  const Frame cluster = random_frame(model, 12);
  Frame vast{.cell = {{{{4001, 0, 0}, {900, 3000, 0}, {0, 0, 1e7}}}, {true, true, true}}};
  // The first copy lies across a corner of the cell.
  for (const double shift : {-2.0, 13.0, 777.7}) {
    for (const Vec3& position : cluster.positions)
      vast.positions.push_back(add(position, {1, 1, 1}, shift));
    vast.types.insert(vast.types.end(), cluster.types.begin(), cluster.types.end());
  }
  Frame open = vast;
  open.cell = {};
  expect_gpu_agrees(model, {replicate(random_frame(model, 2), {1, 14, 1}), vast, open});
}

TEST(CudaSearch, ADenseFrameAfterASparseOne) {
  const Model model = plain_model({30, 50});
  Frame dense = random_frame(model, 10);
  for (Vec3& vector : dense.cell.vectors) vector = scaled(vector, 0.58);
  for (Vec3& position : dense.positions) position = scaled(position, 0.58);
  expect_gpu_agrees(model, {dimer(2), dense, dimer(4 - 1e-7), dimer(4 + 1e-7)});
}

TEST(CudaSearch, ChoosesAsTheCpuDoesAmongTheAtomsOfAShell) {
  const double a = 2.6 / std::numbers::sqrt2;
  const Frame cell{.cell = {{{{0, a, a}, {a, 0, a}, {a, a, 0}}}, {true, true, true}},
                   .positions = {{0.1, 0.37, 55.5}},
                   .types = {0}};
  for (const std::size_t sel : {7, 12, 14})
    expect_gpu_agrees(plain_model({sel}), {replicate(cell, {2, 2, 3})});
}

TEST(CudaSearch, RefusesWhatTheCpuRefusesInTheSameWords) {
  Model model = random_model({.embedding = {2, 4}, .axes = 2, .short_range = true});
  model.short_range.value().start = 0.2;
  const auto cpu = make_evaluator(share(model));
  const auto gpu = make_evaluator(share(model), {.engine = Engine::cuda});
  const Frame good = random_frame(model, 8);
  std::vector<Frame> frames(3, good);
  frames[0].positions[6] = add(good.positions[2], good.cell.vectors[1]);
  frames[1].positions[6] = add(good.positions[3], {0.1, 0, 0});
  for (Vec3& vector : frames[2].cell.vectors) vector = scaled(vector, 0.01);
  for (const Frame& frame : frames) {
    const std::string expected = error_of([&] { cpu->compute(frame); });
    EXPECT_NE(expected, "(no error)");
    EXPECT_EQ(error_of([&] { gpu->compute(frame); }), expected);
  }
  EXPECT_TRUE(agree(cpu->compute(good), gpu->compute(good), 1e-9));
}

TEST(CudaSearch, FollowsAHostListAndCopiesEachRevisionOnce) {
  // With several types, each step would also send the arguments of its kernels.
  const auto model = share(plain_model({60}));
  Frame frame = random_frame(*model, 50);
  frame.cell = {};
  frame.types[7] = virtual_type;
  // Atoms from 30 on are ghosts. Each list has every atom, with a flag above the mask.
  std::vector<int> centres(30), counts(50, 50), entries(50);
  std::iota(centres.rbegin(), centres.rend(), 0);
  std::iota(entries.begin(), entries.end(), 1 << 20);
  const std::vector<const int*> lists(50, entries.data());
  Watch watch;
  const auto cpu = make_evaluator(model);
  const auto gpu = cuda::make_engine(model, {}, watched_gpu(watch));
  HostList list;
  const auto uploaded = [&](std::size_t revision) {
    list.use({centres, counts.data(), lists.data(), (1 << 20) - 1, revision});
    Result expected, found;
    watch.uploaded_bytes = 0;
    cpu->compute(frame, list, expected, {.atomic_virial = true});
    gpu->compute(frame, list, found, {.atomic_virial = true});
    EXPECT_TRUE(agree(expected, found, 1e-9));
    return watch.uploaded_bytes;
  };
  const std::size_t positions = frame.size() * sizeof(Vec3);
  EXPECT_GT(uploaded(1), positions);
  frame.positions[3][0] += 0.1;
  EXPECT_EQ(uploaded(1), positions);
  frame.types[7] = 0;
  EXPECT_GT(uploaded(1), positions);
  // A list that leaves neighbours out is taken at its word.
  for (const std::size_t revision : {2, 0, 0}) {
    for (int& count : counts) count -= 7;
    EXPECT_GT(uploaded(revision), positions);
  }
  EXPECT_TRUE(agree(cpu->compute(frame), gpu->compute(frame), 1e-9));
  entries[2] = 50;
  Result unused;
  EXPECT_THAT(error_of([&] { gpu->compute(frame, list, unused); }),
              testing::HasSubstr("has the neighbour 50, but there are 50 atoms"));
}

TEST(CudaSearch, FindsNeighborsAmongGhostsAndIsSentOnlyPositions) {
  const auto model = share(plain_model());
  Frame frame = random_frame(*model, 50);
  frame.cell = {};
  frame.types[7] = virtual_type;
  Watch watch;
  const auto cpu = make_evaluator(model);
  const auto gpu = cuda::make_engine(model, {}, watched_gpu(watch));
  for (const std::size_t own : {30, 12, 0, 50}) {
    frame.ghosts.assign(own, false);
    frame.ghosts.resize(frame.size(), true);
    const Request request{.atomic_virial = true};
    EXPECT_TRUE(agree(cpu->compute(frame, request), gpu->compute(frame, request), 1e-9)) << own;
  }
  EXPECT_EQ(gpu->take_overflow(), cpu->take_overflow());
  frame.types.assign(50, 0);
  for (int step = 0; step < 2; ++step) {
    watch.uploaded_bytes = 0;
    gpu->compute(frame);
  }
  EXPECT_EQ(watch.uploaded_bytes, frame.size() * sizeof(Vec3) + sizeof(cuda::Box));
}

TEST(CudaSearch, FollowsAHostListInManyChunks) {
  const auto model = share(plain_model());
  Watch watch;
  const auto gpu = cuda::make_engine(model, {}, watched_gpu(watch, 200'000));
  Frame frame = replicate(random_frame(*model, 25), {is_emulated(*gpu) ? 2U : 20U, 2, 2});
  frame.cell = {};
  std::vector<int> all(frame.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<int> counts(all.size(), static_cast<int>(all.size()));
  const std::vector<const int*> lists(all.size(), all.data());
  HostList list;
  list.use({all, counts.data(), lists.data()});
  Result found;
  gpu->compute(frame, list, found);
  EXPECT_TRUE(agree(make_evaluator(model)->compute(frame), found, 1e-9));
}

}  // namespace
}  // namespace dpsinter::test

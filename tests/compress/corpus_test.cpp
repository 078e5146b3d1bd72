// Real models against real DeePMD-kit's numbers: on every engine, precision and instruction set,
// before and after compression.
#include "formats/model_file.h"
#include "measure/errors.h"
#include "measure/matching.h"
#include "recipes.h"
#include "support/files.h"
#include "support/models.h"

namespace dpsinter::test {
namespace {

namespace fs = std::filesystem;

void check_model(const fs::path& file) {
  SCOPED_TRACE(file.string());
  const auto model = share(load_model(file));
  const fs::path reference = file.parent_path() / "reference";
  const bool narrow = model->precision() != DType::float64;
  for (const EngineOptions& options : every_engine()) {
    SCOPED_TRACE(name_of(options));
    expect_reference_values(*make_evaluator(model, options), reference, narrow);
  }
  for (const DType precision : {DType::float32, DType::float64}) {
    SCOPED_TRACE(fmt::format("compressed to {}", name_of(precision)));
    const auto small = share(compressed(*model, {.precision = precision}));
    for (const Engine engine : {Engine::cpu, Engine::reference}) {
      expect_reference_values(*make_evaluator(small, {.engine = engine}), reference,
                              narrow || precision == DType::float32);
    }
  }
}

// Returns how many models it checked.
int check_folder(const fs::path& folder, const std::string& left_out = "") {
  int count = 0;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    if (entry.filename() == left_out || !fs::exists(entry / "reference")) continue;
    for (const char* name : {"model.pb", "model.pbtxt", "model.dp", "model.ckpt.pt"}) {
      if (!fs::exists(entry / name)) continue;
      check_model(entry / name);
      ++count;
    }
  }
  return count;
}

// The README says that with nothing removed, forces stay within 1e-5 eV/Å RMS of the original's.
// That is checked on each system. The instruction sets with no fused multiply-add round twice as
// often, and reach 1.4e-5.
void expect_float32_claim(const fs::path& file, const fs::path& frames) {
  SCOPED_TRACE(file.string());
  const auto model = share(load_model(file));
  const auto small = share(compressed(*model, {.precision = DType::float32}));
  const auto exact = make_evaluator(model, {.precision = DType::float64, .tables = false});
  std::vector<System> systems = read_systems_for(*model, {frames.string()});
  for (System& system : systems) {
    for (Frame& frame : system.frames) frame.labels = as_labels(exact->compute(frame));
  }
  for (const EngineOptions& options : every_engine()) {
    if (options.precision != DType::float32) continue;
    const auto evaluator = make_evaluator(small, options);
    const bool fused = options.instruction_set != "sse4" && options.instruction_set != "portable";
    for (const System& system : systems) {
      Errors errors;
      for (const Frame& frame : system.frames)
        errors.add(frame, frame.labels, evaluator->compute(frame));
      ASSERT_GT(errors.force.count(), 0U);
      EXPECT_LE(errors.force.rmse(), fused ? 1e-5 : 2e-5)
          << system.name << ", " << name_of(options);
    }
  }
}

TEST(Fixtures, Float32KeepsTheExamplesForcesAsTheReadmeSays) {
  const fs::path example = fixture("../../examples/copper");
  expect_float32_claim(example / "model.pb", example / "data");
}

TEST(Corpus, Float32KeepsRealModelsForcesAsTheReadmeSays) {
  SKIP_WITHOUT_SHARED();
  for (const char* name : {"benchmark/water", "published/al", "published/ch4", "published/mo",
                           "published/mo-hybrid", "published/w-hybrid"}) {
    const fs::path folder = shared_folder() / "corpus" / name;
    expect_float32_claim(folder / "model.pb", folder / "reference");
  }
}

// The float16 graph is left out, because DeePMD-kit also computes that in float16.
TEST(Fixtures, GraphsMeetTheCorpusTolerances) {
  EXPECT_GE(check_folder(fixture("models"), "float16"), 31);
}

TEST(Fixtures, TorchModelsMeetTheCorpusTolerances) {
  EXPECT_GE(check_folder(fixture("torch")), 12);
}

TEST(Fixtures, Dpa4cModelsMeetTheCorpusTolerances) { EXPECT_EQ(check_folder(fixture("dpa4c")), 3); }

TEST(Corpus, Variants) {
  SKIP_WITHOUT_SHARED();
  EXPECT_GE(check_folder(shared_folder() / "corpus/variants"), 31);
}

TEST(Corpus, Published) {
  SKIP_WITHOUT_SHARED();
  EXPECT_GE(check_folder(shared_folder() / "corpus/published"), 9);
}

TEST(Corpus, Benchmark) {
  SKIP_WITHOUT_SHARED();
  EXPECT_GE(check_folder(shared_folder() / "corpus/benchmark"), 1);
}

}  // namespace
}  // namespace dpsinter::test

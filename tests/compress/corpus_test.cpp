// Real models against real DeePMD-kit's numbers: on every engine, precision and instruction set,
// before and after compression.
#include "formats/model_file.h"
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

// The float16 graph is left out, because DeePMD-kit also computes that in float16.
TEST(Fixtures, GraphsMeetTheCorpusTolerances) {
  EXPECT_GE(check_folder(fixture("models"), "float16"), 31);
}

TEST(Fixtures, TorchModelsMeetTheCorpusTolerances) {
  EXPECT_GE(check_folder(fixture("torch")), 12);
}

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

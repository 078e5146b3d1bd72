#include "cli/checking.h"
#include "cli/ranks.h"
#include "cli/stopping.h"
#include "core/log.h"
#include "formats/model_paths.h"
#include "systems/read_system.h"
#include "train/summary.h"

namespace dpsinter::cli {
namespace {

class Compress final : public Command {
 public:
  Arguments arguments() override {
    const std::string unneeded = "As for dp, but not needed";
    return Arguments{
               {"-i,--input", &options_.input, "The model to compress"},
               {"-o,--output", &options_.output, "The .dps file to write"},
               {"--precision",
                &precision_,
                "The precision to store and run the model in",
                {"float32", "float64"}},
               {"--recipe", &recipe_,
                "Algorithms to apply: JSON, YAML, or a .dps file whose own to repeat"},
               {"--retrain", &options_.retrain, "Let the search train, on the original's labels"},
               {"--time-limit",
                &options_.time_limit,
                "Of the search, in seconds (default: 1200 with --retrain)",
                {},
                {{1, 1e9}}},
               {"--engine", &engine_, "Train on the CPU, or on an NVIDIA GPU", {"cpu", "cuda"}},
               {"--checkpoint", &checkpoint_,
                "A file in which a recipe saves its training, and from which it goes on"},
               {"--mpi", &mpi_, "Train a recipe on all the ranks of mpirun or srun"},
               {"--type-map", &options_.type_map,
                "The elements to keep, in the order of the new types (default: all)"},
               {"-s,--step",
                &options_.tables.step,
                "The finest table step allowed, in dp's units (default: set by the error)",
                {},
                {{0, 1000}}},
               {"-e,--extrapolate",
                &options_.tables.extrapolate,
                "How many times the trained range the tables cover",
                {},
                {{1, 1000}}},
               {"-f,--frequency", &frequency_,
                unneeded + ": pairs outside a table are always right"},
               {"-c,--checkpoint-folder", &checkpoint_folder_, unneeded},
               {"-t,--training-script", &training_script_, unneeded},
               {"-m,--mpi-log", &mpi_log_, unneeded, {"master", "collect", "workers"}},
               large_error_argument(options_.allow_large_error),
               names_argument(options_.names),
               part_argument(options_.part),
               threads_argument(threads_),
               json_argument(json_)} +
           check_arguments(options_, structures_);
  }

  void run() override {
    if (mpi_) options_.control.ranks = join_or_report();
    train::Communicator& ranks = *options_.control.ranks;
    if (ranks.rank() > 0)
      set_log_rank(fmt::format("rank {}: ", ranks.rank()), /*errors_only=*/true);
    run_on(ranks, [&] {
      options_.threads = threads_ > 0 ? static_cast<int>(threads_) : train::threads_of_rank(ranks);
      ranks.together([&] { complete_options(); });
      const Report report = run_task(options_);
      if (ranks.rank() == 0) conclude(report, json_);
    });
  }

 private:
  void complete_options() {
    options_.tables.precision = precision_ == "float32" ? DType::float32 : DType::float64;
    const std::string input = model_name(options_.input, dialect);
    if (std::error_code unknown; std::filesystem::exists(input, unknown)) options_.input = input;
    options_.output = model_name(options_.output, dialect);
    use_structures(options_, structures_);
    if (!recipe_.empty()) {
      options_.plan = read_plan(recipe_);
      protect(recipe_, dps_output(options_.output));
    }
    options_.command = words;
    options_.on_gpu = engine_ == "cuda";
    options_.control.checkpoint = checkpoint_;
    // Only these have anything to save, so a signal ends any other run at once.
    if (options_.searches() || !checkpoint_.empty()) options_.control.should_stop = should_stop;
  }

  CompressOptions options_ = {.input = "frozen_model", .output = "frozen_model_compressed"};
  std::vector<std::string> structures_;
  std::string recipe_;
  std::string precision_ = "float32";
  std::string engine_ = "cpu";
  std::string checkpoint_;
  bool mpi_ = false;
  std::int64_t threads_ = 0;
  bool json_ = false;
  std::int64_t frequency_ = -1;
  std::string checkpoint_folder_;
  std::string training_script_;
  std::string mpi_log_;
};

}  // namespace

std::unique_ptr<Command> make_compress() { return std::make_unique<Compress>(); }

}  // namespace dpsinter::cli

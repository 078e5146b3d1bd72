#include "cli/checking.h"
#include "cli/common.h"
#include "cli/ranks.h"
#include "cli/stopping.h"
#include "compress/run_plan.h"
#include "core/error.h"
#include "core/log.h"
#include "systems/read_system.h"
#include "train/trainer.h"

namespace dpsinter::cli {
namespace {

class Train final : public Command {
 public:
  Arguments arguments() override {
    return {
        {.names = "INPUT", .target = &input_, .help = "JSON or YAML, as for dp", .required = true},
        {"-r,--restart", &restart_, "Go on from a checkpoint, at its step"},
        {"-i,--init-model", &init_, "Start at step 0 from the weights of a checkpoint or model"},
        {"-f,--init-frz-model", &frozen_, "The same. A compressed model's tables stay fixed"},
        {"-t,--finetune", &finetune_, "The same, after refitting the energy bias"},
        part_argument(job_.start.part),
        head_argument(job_.start.head),
        {"--use-pretrain-script", &job_.start.use_pretrain_script,
         "Take the architecture from that model, whatever the input says"},
        {"--skip-neighbor-stat", &job_.start.skip_neighbor_stat,
         "Count neighbours only if sel is auto"},
        {.names = "--data-memory",
         .target = &data_megabytes_,
         .help = "Hold up to this many MB of frames in memory, and read the rest as needed",
         .range = {{0, 1e9}}},
        {"--recipe", &recipe_, "Algorithms of compression to train with, as JSON or YAML"},
        large_error_argument(allow_large_error_),
        {"-o,--output", &resolved_, "Where to write the input with its defaults"},
        {"-m,--mpi-log",
         &mpi_log_,
         "Show the first rank's messages, every rank's, or every rank's with a log file each",
         {"master", "collect", "workers"}},
        {"--no-mpi", &alone_,
         "Train in this process alone, even under a launcher or in a Slurm shell"},
        {"--engine",
         &engine_,
         "Train on the CPU, or on one NVIDIA GPU for each rank",
         {"cpu", "cuda"}},
        threads_argument(threads_)};
  }

  // It waits until the ranks have joined, or a failure would leave the others waiting.
  void open_log(const std::string& path) override { log_ = path; }

  void run() override {
    const std::unique_ptr<train::Communicator> ranks =
        alone_ ? std::make_unique<train::Communicator>() : join_or_report();
    const bool leads = ranks->rank() == 0;
    if (ranks->size() > 1 && (!leads || mpi_log_ != "master"))
      set_log_rank(fmt::format("rank {}: ", ranks->rank()), mpi_log_ == "master");
    run_on(*ranks, [&] { train_on(*ranks); });
  }

 private:
  void add_log(const train::Communicator& ranks) const {
    if (log_.empty() || (ranks.rank() > 0 && mpi_log_ == "master")) return;
    std::filesystem::path own = log_;
    if (ranks.size() > 1 && mpi_log_ == "workers")
      own.replace_filename(
          fmt::format("{}_{}{}", own.stem().string(), ranks.rank(), own.extension().string()));
    add_log_file(own);
  }

  void choose_start() {
    using enum train::Start::Way;
    for (const auto& [way, file] : {std::pair(restart, restart_), std::pair(weights, init_),
                                    std::pair(weights, frozen_), std::pair(finetune, finetune_)}) {
      if (file.empty()) continue;
      if (job_.start.way != scratch)
        fail("give only one of --restart, --init-model, --init-frz-model and --finetune");
      job_.start.way = way;
      job_.start.file = file;
    }
  }

  void train_on(train::Communicator& ranks) {
    ranks.together([&] {
      add_log(ranks);
      choose_start();
      protect(recipe_, resolved_);
      job_.settings = train::read_settings(
          input_, for_pytorch ? train::Backend::pytorch : train::Backend::tensorflow);
      job_.threads = static_cast<int>(threads_);
      if (const auto recipe = find_recipe(recipe_, job_.start))
        attach(*recipe, allow_large_error_, job_);
    });
    if (dialect == Dialect::tensorflow) job_.naming = train::Naming::tensorflow;
    if (dialect == Dialect::pytorch) job_.naming = train::Naming::pytorch;
    job_.resolved_file = resolved_;
    job_.data_memory = data_megabytes_ * megabyte;
    job_.on_gpu = engine_ == "cuda";
    job_.should_stop = should_stop;
    const train::Outcome outcome = train::train(job_, ranks);
    const std::string checkpoint = job_.settings.checkpoint.string();
    ranks.together([&] {
      if (outcome.stopped)
        fail("stopped by a signal at step {}; to go on, add --restart {}", outcome.step,
             checkpoint);
    });
    if (ranks.rank() == 0)
      log_info("finished at step {}, with the checkpoint {}", outcome.step, checkpoint);
  }

  static constexpr std::size_t megabyte = 1'000'000;

  train::Job job_;
  std::int64_t data_megabytes_ = static_cast<std::int64_t>(job_.data_memory / megabyte);
  std::string input_, log_, restart_, init_, frozen_, finetune_, recipe_;
  std::string resolved_ = "out.json";
  std::string engine_ = "cpu";
  std::string mpi_log_ = "master";
  std::int64_t threads_ = 0;
  bool alone_ = false;
  bool allow_large_error_ = false;
};

}  // namespace

std::unique_ptr<Command> make_train() { return std::make_unique<Train>(); }

}  // namespace dpsinter::cli

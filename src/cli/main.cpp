#include <csignal>
#include <exception>
#include <new>

#include "cli/commands.h"
#include "core/file.h"
#include "core/log.h"
#include "core/progress.h"

namespace {

using namespace dpsinter;

extern "C" void end_cleanly(int signal) {
  discard_unfinished_files();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void handle_signals() {
  for (const int signal : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
    // One that is ignored, as under nohup, stays so.
    if (std::signal(signal, end_cleanly) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A write past the limit on file size then fails like any other, with a message.
  std::signal(SIGXFSZ, SIG_IGN);
}

std::vector<cli::Subcommand> subcommands() {
  using namespace cli;
  std::vector<Subcommand> list;
  std::string job;
  const auto add = [&](const char* name, const char* summary, std::unique_ptr<Command> command) {
    list.push_back({job, name, summary, std::move(command)});
  };
  job = "Make a model fast";
  add("compress", "Make a model fast, and report the error", make_compress());
  add("verify", "Check a compressed model against its original", make_verify());
  add("distil", "Train a fast model on a slow one's labels", make_distil());
  job = "Run it in other programs";
  add("build-plugin", "Build the plugin for your own LAMMPS", make_build_plugin());
  add("ipi", "Compute forces for an i-PI server", make_ipi());
  add("link-dp", "Stand in for DeePMD-kit in DP-GEN and in scripts", make_link_dp());
  job = "Look at a model";
  add("show", "Describe a model", make_show());
  add("test", "Compare a model's predictions with labelled systems", make_test());
  add("model-devi", "Measure how far a committee of models disagrees", make_model_devi());
  add("eval-desc", "Write the descriptor of every atom", make_eval_desc());
  add("bench", "Time a model on a system", make_bench());
  job = "Train a model";
  add("neighbor-stat", "Find the least distance and the most neighbours", make_neighbor_stat());
  add("train", "Train a model from DeePMD-kit's input file", make_train());
  add("freeze", "Take the model out of a checkpoint", make_freeze());
  add("change-bias", "Refit a model's energy of each element", make_change_bias());
  job = "Convert a model";
  add("convert-from", "Convert a model to .dps with no change to its numbers", make_convert_from());
  add("convert-backend", "Convert a model to .dps, or to .dp for DeePMD-kit",
      make_convert_backend());
  add("transfer", "Copy a model's parameters into another of the same shape", make_transfer());
  add("export", "Write a model as an ONNX or MindIR graph", make_export());
  add("transfer-to-ascend", "Convert a model to mixed precision for Ascend",
      make_transfer_to_ascend());
  job = "About this installation";
  add("info", "Show the version, the devices and the paths of the libraries", make_info());
  return list;
}

}  // namespace

int main(int argc, char** argv) {
  handle_signals();
  enable_progress();
  try {
    return cli::dispatch(subcommands(), DPSINTER_VERSION, argc, argv);
  } catch (const cli::Reported&) {
    return 1;
  } catch (const std::bad_alloc&) {
    log_message(LogLevel::error, "out of memory");
  } catch (const std::exception& error) {
    log_message(LogLevel::error, error.what());
  }
  return 1;
}

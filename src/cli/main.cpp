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
  std::vector<cli::Subcommand> list;
  list.push_back({"compress", "Make a model fast, and report the error", cli::make_compress()});
  list.push_back({"verify", "Check a compressed model against its original", cli::make_verify()});
  list.push_back({"distil", "Train a fast model on a slow one's labels", cli::make_distil()});
  list.push_back({"train", "Train a model from DeePMD-kit's input file", cli::make_train()});
  list.push_back({"freeze", "Take the model out of a checkpoint", cli::make_freeze()});
  list.push_back(
      {"change-bias", "Refit a model's energy of each element", cli::make_change_bias()});
  list.push_back({"show", "Describe a model", cli::make_show()});
  list.push_back({"test", "Compare a model's predictions with labelled systems", cli::make_test()});
  list.push_back(
      {"model-devi", "Measure how far a committee of models disagrees", cli::make_model_devi()});
  list.push_back({"eval-desc", "Write the descriptor of every atom", cli::make_eval_desc()});
  list.push_back({"neighbor-stat", "Find the least distance and the most neighbours in systems",
                  cli::make_neighbor_stat()});
  list.push_back({"convert-from", "Convert a model to .dps with no change to its numbers",
                  cli::make_convert_from()});
  list.push_back({"convert-backend", "Convert a model to .dps, or to .dp for DeePMD-kit",
                  cli::make_convert_backend()});
  list.push_back({"transfer", "Copy a model's parameters into another of the same shape",
                  cli::make_transfer()});
  list.push_back({"export", "Write a model as an ONNX or MindIR graph", cli::make_export()});
  list.push_back({"transfer-to-ascend", "Convert a model to mixed precision for Ascend",
                  cli::make_transfer_to_ascend()});
  list.push_back({"ipi", "Compute forces for an i-PI server", cli::make_ipi()});
  list.push_back({"link-dp", "Put a dp that runs dpsinter in a folder", cli::make_link_dp()});
  list.push_back({"bench", "Time a model on a system", cli::make_bench()});
  list.push_back(
      {"info", "Show the version, build, instruction sets, threads and devices", cli::make_info()});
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

// `export` and `transfer-to-ascend`, which differ in their flags.
#include <fmt/format.h>

#include "cli/checking.h"
#include "compress/export/export_file.h"

namespace dpsinter::cli {
namespace {

class Exporting : public Command {
 protected:
  Arguments shared_arguments() {
    return {{"--max-atoms",
             &max_atoms_,
             "Fix the graph's shapes at this many atoms (default: free in ONNX, 1024 in MindIR)",
             {},
             {{1, program::atom_limit}}},
            {"--data", &options_.data, "Systems on which to check the ranges and the error"},
            large_error_argument(options_.settings.allow_large_error),
            names_argument(options_.names),
            part_argument(options_.part),
            threads_argument(threads_),
            json_argument(json_)};
  }

  void write() {
    if (max_atoms_ > 0) options_.settings.max_atoms = max_atoms_;
    options_.settings.threads = thread_count(threads_);
    const auto [exported, path] = export_file(options_);
    print_text(json_ ? to_json_text(exported)
                     : to_text(exported) + fmt::format("Wrote {}\n", path.string()));
  }

  ExportOptions options_;

 private:
  std::int64_t max_atoms_ = 0;
  std::int64_t threads_ = 0;
  bool json_ = false;
};

class Export final : public Exporting {
 public:
  Arguments arguments() override {
    return Arguments{{.names = "-m,--model",
                      .target = &options_.input,
                      .help = "The model",
                      .required = true},
                     {.names = "-o,--output",
                      .target = &options_.output,
                      .help = "The .onnx or .mindir file to write",
                      .required = true},
                     {"--precision", &precision_, "Of the matrix products", {"float32", "mixed"}}} +
           shared_arguments();
  }

  void run() override {
    options_.settings.mixed = precision_ == "mixed";
    write();
  }

 private:
  std::string precision_ = "float32";
};

class TransferToAscend final : public Exporting {
 public:
  Arguments arguments() override {
    options_ = {.input = "model.pb", .output = "model_ascend.onnx", .transfers = true};
    return Arguments{{.names = "mix_precision",
                      .target = &method_,
                      .help = "The one method",
                      .choices = {"mix_precision"},
                      .required = true},
                     {"-i,--input-model,--input", &options_.input, "The model"},
                     {"-o,--output-model,--output", &options_.output,
                      "The .onnx, .mindir or .dps file to write"},
                     {"-t,--training-script", &options_.training_script,
                      "Without --data, its training systems are used"},
                     {"-c,--checkpoint-folder", &checkpoint_folder_, "As for dp, but not needed"}} +
           shared_arguments();
  }

  void run() override {
    options_.settings.mixed = true;
    write();
  }

 private:
  std::string method_;
  std::string checkpoint_folder_;
};

}  // namespace

std::unique_ptr<Command> make_export() { return std::make_unique<Export>(); }
std::unique_ptr<Command> make_transfer_to_ascend() { return std::make_unique<TransferToAscend>(); }

}  // namespace dpsinter::cli

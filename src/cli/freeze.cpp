#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dps/dps.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

class Freeze final : public Command {
 public:
  Arguments arguments() override {
    return {{"-c,--checkpoint-folder,--checkpoint", &checkpoint_,
             "A checkpoint, or the folder of a run for its newest"},
            {"-o,--output", &output_, "The .dps file to write"}};
  }

  void run() override {
    const auto input = find_model(checkpoint_);
    if (std::error_code unknown; std::filesystem::is_directory(input, unknown))
      fail("{}: this folder has no file \"checkpoint\"; name the checkpoint with -c", checkpoint_);
    const Model model = load_model(input);
    const auto output = dps_output(model_name(output_, dialect));
    protect(input, output);
    write_file(output, write_dps(model));
    log_info("wrote {}, from {}", output.string(), input.string());
  }

 private:
  std::string checkpoint_ = ".";
  std::string output_ = "frozen_model";
};

}  // namespace

std::unique_ptr<Command> make_freeze() { return std::make_unique<Freeze>(); }

}  // namespace dpsinter::cli

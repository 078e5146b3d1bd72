#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "formats/dpmodel/files.h"
#include "formats/dps/dps.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

class ConvertBackend final : public Command {
 public:
  Arguments arguments() override {
    return {{.names = "INPUT", .target = &input_, .help = "The model to read", .required = true},
            {.names = "OUTPUT",
             .target = &output_,
             .help = "The file to write: .dps, or .dp for DeePMD-kit",
             .required = true},
            names_argument(names_)};
  }

  void run() override {
    const auto suffix = std::filesystem::path(output_).extension();
    if (suffix != ".dps" && suffix != ".dp") {
      fail(
          "{}: the output must end in .dps or .dp. From a .dp file, \"dp convert-backend\" makes "
          "DeePMD-kit's other formats",
          output_);
    }
    const auto input = find_model(input_);
    protect(input, output_);
    require_output(output_, suffix == ".dp" ? Output::dp : Output::dps);
    const Model model = load_model(input);
    write_file(output_, with_context(input.string(), [&] {
                 const Model named = with_names(model, names_);
                 return suffix == ".dp" ? write_dp(named) : write_dps(named);
               }));
    log_info("wrote {}", output_);
  }

 private:
  std::string input_;
  std::string output_;
  std::vector<std::string> names_;
};

}  // namespace

std::unique_ptr<Command> make_convert_backend() { return std::make_unique<ConvertBackend>(); }

}  // namespace dpsinter::cli

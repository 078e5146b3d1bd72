#include "cli/common.h"
#include "cli/converting.h"
#include "compress/private_paths.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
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
            names_argument(names_),
            part_argument(part_),
            head_argument(head_),
            allow_changes_argument(allow_changes_)};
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
    const Model model = load_model(input, head_);
    const Model named = with_context(input.string(), [&] {
      Model whole = with_names(model, names_);
      return suffix == ".dps" && part_.empty() ? whole
                                               : take_part(std::move(whole), part_, "a .dp file");
    });
    if (suffix == ".dps") {
      write_file(output_,
                 with_context(input.string(), [&] { return write_dps(without_paths(named)); }));
      log_info("wrote {}", output_);
      return;
    }
    Conversion conversion{.output = output_, .before = named};
    with_context(input.string(), [&] { convert_to_dp(named, conversion); });
    write_conversion(std::move(conversion), same_results, allow_changes_);
  }

 private:
  std::string input_;
  std::string output_;
  std::string part_;
  std::string head_;
  std::vector<std::string> names_;
  bool allow_changes_ = false;
};

}  // namespace

std::unique_ptr<Command> make_convert_backend() { return std::make_unique<ConvertBackend>(); }

}  // namespace dpsinter::cli

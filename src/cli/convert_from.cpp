#include "cli/common.h"
#include "compress/private_paths.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/text.h"
#include "formats/dps/dps.h"
#include "model/validate.h"
#include "systems/read_system.h"

namespace dpsinter::cli {
namespace {

class ConvertFrom final : public Command {
 public:
  Arguments arguments() override {
    return {{"FROM",
             &from_,
             "As for dp. The version is recognised by content",
             {"auto", "0.12", "1.0", "1.1", "1.2", "1.3", "2.0", "pbtxt"}},
            {"-i,--input-model", &input_, "The model to read"},
            {"-o,--output-model", &output_, "The .dps file to write"},
            names_argument(names_)};
  }

  void run() override {
    const auto input = find_model(input_);
    const auto output = dps_output(output_);
    protect(input, output);
    const Model model = load_model(input);
    write_file(output, with_context(input.string(), [&] {
                 return write_dps(without_paths(with_names(model, names_)));
               }));
    log_info("wrote {}", output.string());
  }

 private:
  std::vector<std::string> names_;
  std::string from_ = "auto";
  std::string input_ = "frozen_model.pb";
  std::string output_ = "convert_out.dps";
};

}  // namespace

std::unique_ptr<Command> make_convert_from() { return std::make_unique<ConvertFrom>(); }

}  // namespace dpsinter::cli

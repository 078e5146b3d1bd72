#include "cli/common.h"
#include "cli/converting.h"
#include "formats/transfer_file.h"

namespace dpsinter::cli {
namespace {

class Transfer final : public Command {
 public:
  Arguments arguments() override {
    return {{"-O,--old-model", &old_, "The model that gives the parameters"},
            {"-r,--raw-model", &raw_, "The model that gives the settings and the precision"},
            {"-o,--output", &output_,
             "The file to write: .dps, .dp, or a graph if the raw model is one"},
            allow_changes_argument(allow_changes_)};
  }

  void run() override {
    Conversion conversion = transfer_file(find_model(old_), find_model(raw_), output_);
    const bool rounds = conversion.after.precision() != DType::float64;
    write_conversion(std::move(conversion), rounds ? rounded_results : same_results,
                     allow_changes_);
  }

 private:
  std::string old_ = "old_frozen_model.pb";
  std::string raw_ = "raw_frozen_model.pb";
  std::string output_ = "frozen_model.pb";
  bool allow_changes_ = false;
};

}  // namespace

std::unique_ptr<Command> make_transfer() { return std::make_unique<Transfer>(); }

}  // namespace dpsinter::cli

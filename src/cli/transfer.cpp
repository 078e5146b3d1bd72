#include "cli/common.h"
#include "core/log.h"
#include "formats/transfer_file.h"

namespace dpsinter::cli {
namespace {

class Transfer final : public Command {
 public:
  Arguments arguments() override {
    return {{"-O,--old-model", &old_, "The model that gives the parameters"},
            {"-r,--raw-model", &raw_, "The model that gives the settings and the precision"},
            {"-o,--output", &output_,
             "The file to write: .dps, .dp, or a graph if the raw model is one"}};
  }

  void run() override {
    log_info("wrote {}", transfer_file(find_model(old_), find_model(raw_), output_).string());
  }

 private:
  std::string old_ = "old_frozen_model.pb";
  std::string raw_ = "raw_frozen_model.pb";
  std::string output_ = "frozen_model.pb";
};

}  // namespace

std::unique_ptr<Command> make_transfer() { return std::make_unique<Transfer>(); }

}  // namespace dpsinter::cli

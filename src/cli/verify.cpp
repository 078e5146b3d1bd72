#include "cli/checking.h"

namespace dpsinter::cli {
namespace {

class Verify final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{.names = "ORIGINAL",
                      .target = &options_.input,
                      .help = "The model to match",
                      .required = true},
                     {.names = "COMPRESSED",
                      .target = &options_.output,
                      .help = "If a search made it, that gives the default budget",
                      .required = true},
                     names_argument(options_.names),
                     threads_argument(threads_),
                     json_argument(json_)} +
           check_arguments(options_, structures_);
  }

  void run() override {
    options_.threads = static_cast<int>(threads_);
    options_.command = words;
    use_structures(options_, structures_);
    conclude(run_task(options_), json_);
  }

 private:
  CompressOptions options_ = {.task = Task::verify};
  std::vector<std::string> structures_;
  std::int64_t threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_verify() { return std::make_unique<Verify>(); }

}  // namespace dpsinter::cli

#include "cli/checking.h"

namespace dpsinter::cli {
namespace {

class Verify final : public Command {
 public:
  Arguments arguments() override {
    return Arguments{{.names = "ORIGINAL",
                      .target = &files_.input,
                      .help = "The model to match",
                      .required = true},
                     {.names = "COMPRESSED",
                      .target = &files_.output,
                      .help = "If a search made it, that gives the default budget",
                      .required = true},
                     names_argument(files_.names),
                     threads_argument(threads_),
                     json_argument(json_)} +
           check_arguments(files_, checks_, structures_);
  }

  void run() override {
    files_.threads = static_cast<int>(threads_);
    use_structures(files_, structures_);
    conclude(search::verify_files(files_, checks_), json_);
  }

 private:
  CompressOptions files_;
  search::CheckOptions checks_;
  std::vector<std::string> structures_;
  std::int64_t threads_ = 0;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_verify() { return std::make_unique<Verify>(); }

}  // namespace dpsinter::cli

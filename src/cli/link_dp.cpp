#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/log.h"

namespace dpsinter::cli {
namespace {

class LinkDp final : public Command {
 public:
  Arguments arguments() override {
    return {{.names = "DIR", .target = &folder_, .help = "Made if need be", .required = true}};
  }

  void run() override {
    namespace fs = std::filesystem;
    const fs::path program = fs::read_symlink("/proc/self/exe");
    const fs::path link = fs::path(folder_) / "dp";
    if (same_file(link, program)) return log_info("{} already runs this dpsinter", link.string());
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) fail("{}: cannot make the folder: {}", folder_, error.message());
    fs::create_symlink(program, link, error);
    if (error == std::errc::file_exists)
      fail("{}: it exists, and is left as it is; choose another folder", link.string());
    if (error) fail("{}: cannot write: {}", link.string(), error.message());
    log_info("{} now runs dpsinter; put its folder first in PATH", link.string());
  }

 private:
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> make_link_dp() { return std::make_unique<LinkDp>(); }

}  // namespace dpsinter::cli

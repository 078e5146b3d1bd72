#include "cli/common.h"
#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace dpsinter::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view module_text =
    R"("""Written by `dpsinter link-dp`. With this folder on PYTHONPATH, `deepmd` is dpsinter."""

import sys

from dpsinter._deepmd import stand_in

stand_in(sys.modules[__name__])
)";

void require_absent(const fs::path& path) {
  std::error_code unknown;
  if (fs::exists(fs::symlink_status(path, unknown)))
    fail("{}: it exists, and is left as it is; choose another folder", path.string());
}

class LinkDp final : public Command {
 public:
  Arguments arguments() override {
    return {{.names = "DIR",
             .target = &folder_,
             .help = "The folder, which is made if need be",
             .required = true}};
  }

  void run() override {
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) fail("{}: cannot make the folder: {}", folder_, error.message());
    const fs::path program = fs::read_symlink("/proc/self/exe");
    const fs::path link = fs::path(folder_) / "dp";
    const fs::path module = fs::path(folder_) / "deepmd.py";
    const bool has_link = same_file(link, program);
    const bool has_module =
        fs::is_regular_file(module, error) && read_file_start(module, 4096) == module_text;
    if (!has_link) require_absent(link);
    if (!has_module) require_absent(module);
    require_absent(fs::path(folder_) / "deepmd");
    if (!has_link) {
      fs::create_symlink(program, link, error);
      if (error) fail("{}: cannot write: {}", link.string(), error.message());
    }
    if (!has_module) write_file(module, module_text);
    print_text(
        fmt::format("With these two lines, the command dp and Python's deepmd are dpsinter's:\n\n"
                    "export PATH={0}:$PATH\nexport PYTHONPATH={0}${{PYTHONPATH:+:$PYTHONPATH}}\n",
                    shell_word(fs::canonical(folder_).string())));
  }

 private:
  std::string folder_;
};

}  // namespace

std::unique_ptr<Command> make_link_dp() { return std::make_unique<LinkDp>(); }

}  // namespace dpsinter::cli

#include <cstdlib>

#include "cli/common.h"
#include "core/text.h"
#include "plugin/builder.h"

namespace dpsinter::cli {
namespace {

class BuildPlugin final : public Command {
 public:
  Arguments arguments() override {
    return {{"--lmp", &lmp_, "The LAMMPS program that the plugin is for"},
            {.names = "-o,--output",
             .target = &output_,
             .help = "The folder for the plugin, which is made if need be",
             .required = true},
            {"--headers", &headers_, "LAMMPS's source folder, if its headers are not beside it"},
            {"--compile-in", &compile_in_, "Give the steps to compile the styles into LAMMPS"}};
  }

  void run() override {
    const char* named = std::getenv("CXX");
    std::vector<std::string_view> compiler = split_words(named != nullptr ? named : "");
    if (compiler.empty()) compiler = {"c++"};
    print_text(plugin::build_plugin(
        {lmp_, output_, headers_, {compiler.begin(), compiler.end()}, compile_in_}));
  }

 private:
  std::string lmp_ = "lmp";
  std::string output_;
  std::string headers_;
  bool compile_in_ = false;
};

}  // namespace

std::unique_ptr<Command> make_build_plugin() { return std::make_unique<BuildPlugin>(); }

}  // namespace dpsinter::cli

#include <fmt/ranges.h>

#include "cli/common.h"
#include "core/error.h"
#include "core/installation.h"
#include "core/threads.h"
#include "engine/cpu/kernels.h"
#include "engine/cuda/load.h"
#include "formats/dps/dps.h"

namespace dpsinter::cli {
namespace {

class Info final : public Command {
 public:
  Arguments arguments() override { return {json_argument(json_)}; }

  void run() override {
    const std::vector<std::string> sets = cpu::instruction_sets();
    const int threads = default_thread_count();
    std::vector<std::string> devices = {"cpu"};
    std::string obstacle;
    try {
      for (const cuda::Gpu& gpu : cuda::visible_gpus())
        devices.push_back(fmt::format("GPU {} ({})", devices.size() - 1, gpu.name));
    } catch (const Error& error) {
      obstacle = fmt::format(" ({})", error.what());
    }
    const auto library = find_installed("dpsinter/deepmd/libdeepmd_c.so");
    if (json_) {
      print_json({{"version", DPSINTER_VERSION},
                  {"build", DPSINTER_BUILD},
                  {"dps_version", dps_version},
                  {"instruction_set", sets.front()},
                  {"instruction_sets", sets},
                  {"threads", threads},
                  {"devices", devices},
                  {"deepmd_c_library", library ? Json(library->string()) : Json()}});
      return;
    }
    print_text(fmt::format(
        "version          {}\n"
        "build            {}\n"
        ".dps version     {}\n"
        "instruction set  {} (available: {})\n"
        "threads          {}\n"
        "devices          {}{}\n"
        "libdeepmd_c      {}\n",
        DPSINTER_VERSION, DPSINTER_BUILD, dps_version, sets.front(), fmt::join(sets, ", "), threads,
        fmt::join(devices, ", "), obstacle, library.value_or("none").string()));
  }

 private:
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_info() { return std::make_unique<Info>(); }

}  // namespace dpsinter::cli

// A teacher is a Python object, so the Python package does the work of this command.
#include <unistd.h>

#include <cstring>

#include "cli/checking.h"
#include "cli/common.h"
#include "core/error.h"
#include "core/log.h"
#include "systems/io/python_process.h"

namespace dpsinter::cli {
namespace {

// Both scripts first take the working directory out of the path that they import from.
constexpr const char* finds_package =
    "import sys; sys.path = [p for p in sys.path if p]; import dpsinter, ase; print('\\1')";
constexpr const char* runs_package =
    "import sys; sys.path = [p for p in sys.path if p]; import dpsinter._active.__main__";

std::string python_with_package() {
  for (const std::string& python : find_pythons()) {
    const PythonProcess process(python, finds_package, "");
    for (int letter = 0; letter != EOF; letter = std::fgetc(process.output())) {
      if (letter == '\1') return python;
    }
  }
  fail(R"(distil needs the Python package with ASE; in a clone, run: pip install ".[ase]")");
}

class Distil final : public Command {
 public:
  Arguments arguments() override {
    return {{.names = "--teacher",
             .target = &teacher_,
             .help = "A model's file, or an ASE calculator such as ase.calculators.emt:EMT",
             .required = true},
            {"--head", &head_, "The head of a multi-task teacher"},
            {.names = "--structure",
             .target = &structures_,
             .help = "The structures to start dynamics from",
             .required = true},
            {.names = "--temperature",
             .target = &temperatures_,
             .help = "The temperatures to explore, in K",
             .required = true},
            {"--pressure", &pressures_, "In GPa. By default, both 0 and the given volume"},
            {"--frames", &frames_, "Frames of a run that the student should also learn from"},
            {"-o,--output", &output_, "The student"},
            {"--labels", &labels_, "The folder of labels. By default it is beside the student"},
            {"--max-force-error", &max_force_error_,
             "Stop at this error on fresh frames, in eV/Å. By default, at 5% of the forces"},
            {"--max-labels", &max_labels_, "Ask the teacher about at most this many frames"},
            {"--time-limit", &time_limit_, "Start no new round after this many seconds"},
            {"--report", &report_, "An HTML page with the errors of each round"},
            large_error_argument(allow_large_error_),
            {"--json", &json_, "Print the result as JSON"},
            threads_argument(threads_)};
  }

  void open_log(const std::string& path) override {
    Command::open_log(path);
    log_ = path;
  }

  void run() override {
    const auto or_null = [](const auto& value) { return value ? Json(*value) : Json(); };
    const std::array levels = {"ERROR", "WARNING", "INFO", "DEBUG"};
    const Json options = {{"teacher", teacher_},
                          {"head", head_.empty() ? Json() : Json(head_)},
                          {"structure", structures_},
                          {"temperature", temperatures_},
                          {"pressure", pressures_},
                          {"frames", frames_},
                          {"output", output_},
                          {"labels", labels_},
                          {"max_force_error", or_null(max_force_error_)},
                          {"max_labels", max_labels_},
                          {"time_limit", or_null(time_limit_)},
                          {"report", report_},
                          {"allow_large_error", allow_large_error_},
                          {"threads", threads_ > 0 ? Json(threads_) : Json()},
                          {"json", json_},
                          {"log_level", levels.at(static_cast<std::size_t>(log_level()))},
                          {"log_path", log_}};
    const std::string python = python_with_package();
    ::execl(python.c_str(), python.c_str(), "-c", runs_package, options.dump().c_str(), nullptr);
    fail("cannot start {}: {}", python, std::strerror(errno));
  }

 private:
  std::string teacher_, head_, labels_, report_, log_;
  std::string output_ = "student.dps";
  std::vector<std::string> structures_, frames_;
  std::vector<double> temperatures_, pressures_;
  std::optional<double> max_force_error_, time_limit_;
  std::int64_t max_labels_ = 300;
  std::int64_t threads_ = 0;
  bool allow_large_error_ = false;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_distil() { return std::make_unique<Distil>(); }

}  // namespace dpsinter::cli

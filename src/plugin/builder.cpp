#include "plugin/builder.h"

#include <array>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/text.h"
#include "plugin/frame_check.h"
#include "plugin/headers.h"
#include "plugin/sources.h"

namespace dpsinter::plugin {
namespace {

using Words = std::vector<std::string>;

constexpr const char* module_file = "dpsinter_pair_0.so";
constexpr const char* loader_file = "dpsinterplugin.so";

class Builder {
 public:
  explicit Builder(const BuildOptions& options)
      : options_(options),
        output_(std::filesystem::canonical(options.output)),
        work_(options.output) {}

  std::string run() {
    ask_for_help();
    if (options_.compile_in || !build_.loads_plugins) return prepare_compiling_in();
    if (build_.mpi == LammpsBuild::Mpi::other)
      fail("its MPI is neither Open MPI nor one like MPICH; add --compile-in, which suits any");
    const std::filesystem::path headers = find_headers(build_, probe(), options_.headers);
    log_info("compiling with the headers in {}, which takes some seconds", headers.string());
    FrameCheck check;
    try {
      compile_plugin(headers);
      check = check_frame(work_, options_.lmp, sources_.folder() / "copper.pb");
    } catch (const Error& error) {
      fail("{}\nIf the headers in {} are not its own, {}", error.what(), headers.string(),
           advice_on_headers(build_));
    }
    for (const char* file : {module_file, loader_file})
      std::filesystem::rename(work_.path() / file, output_ / file);
    return fmt::format(
        "The plugin works. A test frame of copper has {:.8f} eV in LAMMPS, and its energy, forces "
        "and virial\nare within {:.0e} of the engine's. Put this line in your job script:\n\n"
        "export LAMMPS_PLUGIN_PATH={}${{LAMMPS_PLUGIN_PATH:+:$LAMMPS_PLUGIN_PATH}}\n",
        check.energy, check.difference, shell_word(output_.string()));
  }

 private:
  Outcome run_lammps(Words arguments) const {
    arguments.insert(arguments.begin(), options_.lmp);
    return work_.run(std::move(arguments));
  }

  void ask_for_help() {
    if (std::error_code unknown; std::filesystem::is_directory(options_.lmp, unknown) &&
                                 options_.lmp.find('/') != std::string::npos)
      fail("it is a folder; give the program, which is usually called lmp");
    const Outcome outcome = run_lammps({"-h"});
    if (!outcome.failure.empty()) fail("with -h it {}:{}", outcome.failure, outcome.excerpt());
    build_ = parse_help(outcome.output);
    log_info("{} is {}", options_.lmp, build_.describe());
    if (!build_.is_tested())
      log_warning(
          "dpsinter is tested with the stable releases of 2023, 2024 and 2025, not this one");
  }

  std::string prepare_compiling_in() const {
    const std::filesystem::path styles = output_ / "src";
    sources_.write_for_compiling_in(styles);
    const std::string linking =
        fmt::format("{} -Xlinker -rpath -Xlinker {} -ldl", shell_word(sources_.library().string()),
                    shell_word(sources_.library().parent_path().string()));
    return fmt::format(
        "{}To compile the styles into LAMMPS, run these in the build folder of its sources:\n\n"
        "cp -r {}/. ../src\ncmake -D CMAKE_CXX_STANDARD=20 -D {} ../cmake\ncmake --build .\n",
        build_.loads_plugins ? ""
                             : "This LAMMPS lacks the PLUGIN package, so no plugin was built.\n",
        shell_word(styles.string()), shell_word("CMAKE_CXX_STANDARD_LIBRARIES=" + linking));
  }

  void compile(const char* target, const Words& arguments) const {
    Words words = options_.compiler;
    words.insert(words.end(), {"-std=c++20", "-O2", "-w", "-shared", "-fPIC", "-o", target});
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.insert(words.end(), {"-ldl", "-Xlinker", "--version-script=" + source("exports.map")});
    const Outcome outcome = work_.run(words);
    if (outcome.failure.empty()) return;
    fail("the compiler {} {}; it must be GCC 11 or later, or another with C++20:{}", words[0],
         outcome.failure, outcome.excerpt());
  }

  std::string source(const char* name) const { return (sources_.folder() / name).string(); }

  // Sets the string ABI, and returns the file that holds LAMMPS's code.
  std::filesystem::path probe() {
    compile("probe.so", {source("loader/probe.cpp")});
    write_file(work_.path() / "in.probe", "plugin load ./probe.so\n");
    write_file(work_.path() / "probe.txt", "");
    const Outcome outcome = run_lammps({"-in", "in.probe", "-log", "none", "-nocite"});
    const std::string answers = read_file_start(work_.path() / "probe.txt", 1 << 16);
    if (answers.empty()) fail("it cannot load a plugin; add --compile-in:{}", outcome.excerpt());
    if (!answers.starts_with("0\n") && !answers.starts_with("1\n"))
      fail("it hides its functions, or lacks GCC's C++ library; add --compile-in");
    string_abi_ = answers[0];
    return answers.substr(2);
  }

  void compile_plugin(const std::filesystem::path& headers) const {
    constexpr std::array mpi_names = {"NO_MPI", "MPICH", "OPEN_MPI"};
    Words flags = {"-DLAMMPS_" + build_.sizes,
                   fmt::format("-DDPSINTER_{}", mpi_names.at(static_cast<std::size_t>(build_.mpi))),
                   fmt::format("-D_GLIBCXX_USE_CXX11_ABI={}", string_abi_),
                   fmt::format("-DDPSINTER_LAMMPS_VERSION=\"{}\"", build_.version),
                   fmt::format("-DDPSINTER_LAMMPS_RELEASE={}", build_.release),
                   "-DDPSINTER_LAMMPS_MODULES=1",
                   "-I" + sources_.folder().string(),
                   "-I" + source("mpi"),
                   "-I" + headers.string(),
                   "-I" + source("fallback")};
    if (build_.has_exceptions_flag) flags.emplace_back("-DLAMMPS_EXCEPTIONS");
    const auto with_flags = [&](const Words& more) {
      Words words = flags;
      words.insert(words.end(), more.begin(), more.end());
      return words;
    };
    write_file(work_.path() / "styles.cpp", sources_.as_one_file(""));
    compile(module_file,
            with_flags({"styles.cpp", sources_.library().string(), "-Xlinker", "-rpath", "-Xlinker",
                        sources_.library().parent_path().string()}));
    compile(loader_file, with_flags({source("loader/plugin.cpp")}));
  }

  const BuildOptions& options_;
  std::filesystem::path output_;
  Sources sources_;
  BuildFolder work_;
  LammpsBuild build_;
  char string_abi_ = '1';
};

}  // namespace

std::string build_plugin(const BuildOptions& options) {
  const std::string output = std::filesystem::absolute(options.output).string();
  if (output.find(':') != output.npos)
    fail("{}: LAMMPS_PLUGIN_PATH cannot name a folder with a colon in its path", output);
  std::error_code error;
  const bool is_new = std::filesystem::create_directories(options.output, error);
  if (error) fail("{}: cannot make the folder: {}", options.output.string(), error.message());
  try {
    Builder builder(options);
    return with_context(options.lmp, [&] { return builder.run(); });
  } catch (...) {
    if (is_new) std::filesystem::remove(options.output, error);
    throw;
  }
}

}  // namespace dpsinter::plugin

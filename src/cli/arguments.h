// How a subcommand declares its arguments. It hides CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace dpsinter::cli {

struct Argument {
  using Target =
      std::variant<bool*, std::int64_t*, double*, std::string*, std::optional<double>*,
                   std::vector<std::int64_t>*, std::vector<double>*, std::vector<std::string>*>;

  std::string names;  // "-m,--model", or "NAME" for a positional one. A bool makes a flag.
  Target target;      // Its value at the start is the default.
  std::string help;
  std::vector<std::string> choices;
  std::optional<std::pair<double, double>> range;
  int count = 0;  // If positive, the exact length of a list.
  bool required = false;
};

using Arguments = std::vector<Argument>;

// Started as `dp`, the program takes the default file names of one of DeePMD-kit's back ends.
enum class Dialect { dpsinter, tensorflow, pytorch };

// Thrown for a failure that needs no further message.
struct Reported : std::exception {};

class Command {
 public:
  virtual ~Command() = default;

  virtual Arguments arguments() = 0;
  // For -l, before run().
  virtual void open_log(const std::string& path);
  virtual void run() = 0;

  std::vector<std::string> words;       // The command line. It is set before run().
  Dialect dialect = Dialect::dpsinter;  // Set before run().
  bool for_pytorch = false;             // Whether --pt was given, under any name of the program.
};

struct Subcommand {
  std::string job;  // The heading that it stands under in the help.
  std::string name;
  std::string summary;
  std::unique_ptr<Command> command;
};

// Parses the command line, sets up logging and runs one subcommand. Returns the exit status, which
// is 2 for a bad command line, or lets the subcommand's Error out.
int dispatch(const std::vector<Subcommand>& subcommands, const std::string& version, int argc,
             char** argv);

}  // namespace dpsinter::cli

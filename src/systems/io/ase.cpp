#include "systems/io/ase.h"

#include <array>
#include <filesystem>
#include <optional>

#include "core/text.h"
#include "systems/io/fields.h"
#include "systems/io/python_process.h"
#include "systems/io/structure_file.h"

namespace dpsinter {
namespace {

constexpr const char* ase_script =
#include "ase_frames.inc"
    ;

std::string conversion_line(const std::string& path) {
  const std::string file = path.starts_with('/') ? path : "./" + path;
  if (path.ends_with(".gz")) return "gunzip -k " + shell_word(file);
  // ASE takes what follows the last @ of a name for a choice of frames.
  const bool has_at = std::filesystem::path(path).filename().string().find('@') != path.npos;
  return fmt::format("ase convert -o extxyz {} frames.xyz",
                     shell_word(file + (has_at ? "@:" : "")));
}

// ASE's messages quote the file, which may hold anything.
std::string printable(std::string_view message) {
  constexpr std::size_t longest = 400;
  std::string text(message.substr(0, longest));
  std::ranges::replace_if(
      text, [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

// The script says that it is ready once it has imported ASE. A site's start-up files may print
// before that.
bool becomes_ready(std::FILE* output) {
  std::array<char, 256> line{};
  while (std::fgets(line.data(), line.size(), output) != nullptr) {
    if (std::string_view(line.data()) == "dpsinter-ready\n") return true;
  }
  return false;
}

// Hands on the script's warnings, and fails if it did. Tells whether it reached the end of the
// file.
bool check_report(std::string_view messages, Reading& reading) {
  bool done = false;
  for (std::string_view line : split_at(messages, "\n")) {
    const std::string_view kind = take_word(line);
    if (kind == "dpsinter-unknown") throw AseDeclines("ASE does not know its format either");
    if (kind == "dpsinter-error") fail("ASE cannot read it: {}", printable(trim(line)));
    if (kind == "dpsinter-warning") reading.warn("ASE warns: " + printable(trim(line)));
    done |= kind == "dpsinter-done";
  }
  return done;
}

System read_output(PythonProcess& process, Reading& reading) {
  System system;
  std::optional<std::string> failure;
  try {
    TextLines lines(process.output());
    system = parser_for(lines.start().substr(0, format_probe_bytes))(lines, reading);
  } catch (const Error& error) {
    failure = error.what();
  }
  // A failure of the script cuts its output short, so it is the cause of any other.
  const bool stopped_early = std::feof(process.output()) == 0;
  const bool done = check_report(process.finish(), reading);
  if (!done && !stopped_early) fail("Python ended before ASE had read all of it");
  if (failure) fail("as ASE passes it on: {}", *failure);
  return system;
}

}  // namespace

System read_through_ase(const std::string& path, Reading& reading) {
  // ASE takes some relative names, such as "mysql-1.cif", for the address of a database.
  const std::string absolute = std::filesystem::absolute(path).string();
  for (const std::string& python : find_pythons()) {
    PythonProcess process(python, ase_script, absolute);
    if (becomes_ready(process.output())) return read_output(process, reading);
  }
  throw AseDeclines(fmt::format(
      "other files are read through ASE, but no Python on PATH has it. Run \"pip install ase\", "
      "or convert the file elsewhere with: {}",
      conversion_line(path)));
}

}  // namespace dpsinter

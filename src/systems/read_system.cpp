#include "systems/read_system.h"

#include "core/error.h"
#include "core/file.h"
#include "systems/io/fields.h"
#include "systems/io/folder.h"
#include "systems/io/limits.h"

namespace dpsinter {

std::vector<std::string> find_systems(const std::string& path) {
  std::vector<std::string> systems = find_folder_systems(path);
  if (systems.empty()) fail("{}: there is no system in it: nothing holds a type.raw", path);
  return systems;
}

System read_system(const std::string& name) { return read_folder_system(name); }

std::vector<std::string> read_system_list(const std::string& path) {
  const std::string text = read_file(path, system_limits::file_bytes);
  return with_context(path, [&] {
    if (text.find('\0') != std::string::npos)
      fail("it is not UTF-8 text, expected a list of systems");
    std::vector<std::string> names;
    LineReader lines(text);
    while (const auto line = lines.next()) {
      if (!line->empty() && !line->starts_with('#')) names.emplace_back(*line);
    }
    if (names.empty()) fail("it lists no systems");
    return names;
  });
}

}  // namespace dpsinter

#include "systems/read_system.h"

#include <filesystem>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"
#include "systems/io/folder.h"
#include "systems/io/hdf5.h"
#include "systems/io/limits.h"
#include "systems/io/structure_file.h"

namespace dpsinter {
namespace {

namespace fs = std::filesystem;

// What a name refers to.
struct Source {
  enum Kind { folder, hdf5, text };

  Kind kind;
  std::string path;
  std::string group;                 // In an HDF5 file.
  StructureParser parser = nullptr;  // For text.
};

// Files and groups may both have a # in their names, so what exists decides where `name` divides.
std::size_t group_mark(const std::string& name) {
  std::error_code absent;
  if (fs::exists(name, absent)) return std::string::npos;
  std::size_t mark = name.find('#');
  while (mark != std::string::npos && !fs::is_regular_file(name.substr(0, mark), absent)) {
    mark = name.find('#', mark + 1);
  }
  return mark;
}

Source locate(const std::string& name) {
  if (name.empty()) fail("the name of a system is empty");
  std::error_code absent;
  if (fs::is_directory(name, absent)) return {Source::folder, name};
  const std::size_t mark = group_mark(name);
  const bool has_group = mark != std::string::npos;
  const std::string path = name.substr(0, mark);
  const std::string start = read_file_start(path, format_probe_bytes);
  if (is_hdf5(start)) return {Source::hdf5, path, has_group ? name.substr(mark + 1) : ""};
  if (has_group)
    fail("{}: is not an HDF5 file, so it has no group {}", path, quote(name.substr(mark + 1)));
  return {Source::text, path, "", with_context(path, [&] { return parser_for(start); })};
}

std::vector<std::string> systems_in(const Source& source, const std::string& name) {
  if (source.kind == Source::text) return {name};
  std::vector<std::string> systems = source.kind == Source::folder
                                         ? find_folder_systems(source.path)
                                         : find_hdf5_systems(source.path, source.group);
  if (systems.empty()) fail("{}: there is no system in it: nothing holds a type.raw", name);
  return systems;
}

}  // namespace

std::vector<std::string> find_systems(const std::string& path) {
  return systems_in(locate(path), path);
}

System read_system(const std::string& name) {
  Source source = locate(name);
  if (source.kind == Source::folder) return read_folder_system(name);
  if (source.kind == Source::hdf5) {
    if (name == source.path) {
      const std::vector<std::string> systems = systems_in(source, name);
      if (systems.size() > 1) {
        fail("{}: it holds {} systems; choose one by adding its group, as in {}", name,
             systems.size(), systems.front().substr(name.size()));
      }
      source.group = systems.front().substr(name.size() + 1);
    }
    return read_hdf5_system(source.path, source.group);
  }
  const std::string text = read_file(name, system_limits::file_bytes);
  System system = with_context(name, [&] { return source.parser(text); });
  system.name = name;
  return system;
}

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

void protect(const fs::path& input, const fs::path& output) {
  const std::string name = input.string();
  bool clash = same_file(input, output) || same_file(name.substr(0, name.rfind('#')), output);
  // A data folder's own files.
  std::error_code unknown;
  const fs::path target = fs::canonical(output, unknown);
  if (target.extension() == ".raw") clash |= same_file(input, target.parent_path());
  if (target.extension() == ".npy") clash |= same_file(input, target.parent_path().parent_path());
  if (clash) fail("{}: the output would replace the input; choose another name", output.string());
}

}  // namespace dpsinter

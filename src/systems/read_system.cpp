#include "systems/read_system.h"

#include <filesystem>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"
#include "core/text.h"
#include "systems/io/ase.h"
#include "systems/io/cut_number.h"
#include "systems/io/folder.h"
#include "systems/io/hdf5.h"
#include "systems/io/limits.h"
#include "systems/io/lmdb.h"
#include "systems/io/stored_deepmd.h"
#include "systems/io/structure_file.h"
#include "systems/read_part.h"

namespace dpsinter {
namespace {

namespace fs = std::filesystem;

// What a name refers to.
struct Source {
  enum Kind { folder, hdf5, lmdb, text };

  Kind kind;
  std::string path;
  std::string group;  // In an HDF5 file.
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
  if (is_lmdb_set(name)) return {Source::lmdb, name};
  if (fs::is_directory(name, absent)) return {Source::folder, name};
  const std::size_t mark = group_mark(name);
  const bool has_group = mark != std::string::npos;
  const std::string path = name.substr(0, mark);
  const std::string start = read_file_start(path, format_probe_bytes);
  if (is_hdf5(start)) return {Source::hdf5, path, has_group ? name.substr(mark + 1) : ""};
  if (has_group)
    fail("{}: is not an HDF5 file, so it has no group {}", path, quote(name.substr(mark + 1)));
  return {Source::text, path};
}

std::vector<std::string> systems_in(const Source& source, const std::string& name) {
  if (source.kind == Source::text || source.kind == Source::lmdb) return {name};
  std::vector<std::string> systems = source.kind == Source::folder
                                         ? find_folder_systems(source.path)
                                         : find_hdf5_systems(source.path, source.group);
  if (systems.empty())
    fail(
        "{}: there is no system in it: nothing holds a type.raw; name any other file of frames "
        "itself",
        name);
  return systems;
}

// Our own parsers come first. A format of another program can start as one of ours does, so ASE is
// also asked about a file whose first frame fails, and the failure stands unless ASE reads it.
System read_structure_file(const std::string& path, Reading& reading) {
  const std::string start = read_file_start(path, format_probe_bytes);
  const Stream stream = open_stream(path);
  System system = with_context(path, [&] {
    if (reading.takes_all() && fs::file_size(path) > system_limits::file_bytes) {
      fail("its {} bytes are past the limit of {}", fs::file_size(path), system_limits::file_bytes);
    }
    const StructureParser parser = find_parser(start);
    if (parser == nullptr) {
      try {
        return read_through_ase(path, reading);
      } catch (const AseDeclines& reason) {
        fail("{}; {}", describe_unknown_format(start), reason.what());
      }
    }
    Reading second_try = reading;
    TextLines lines(stream.get());
    System parsed;
    try {
      parsed = parser(lines, reading);
    } catch (const Error& ours) {
      if (reading.seen() > 1) throw;
      try {
        reading = std::move(second_try);
        return read_through_ase(path, reading);
      } catch (const Error&) {
        fail("{}", ours.what());
      }
    }
    if (lines.bytes_left() == 0) require_whole_last_number(stream.get());
    return parsed;
  });
  system.name = path;
  return system;
}

// The source is a folder or an HDF5 file.
StoreOpener opener_of(Source source, const std::string& name) {
  if (source.kind == Source::folder) return [name] { return open_folder_store(name); };
  if (name == source.path) {
    const std::vector<std::string> systems = systems_in(source, name);
    if (systems.size() > 1) {
      fail("{}: it holds {} systems; choose one by adding its group, as in {}", name,
           systems.size(), systems.front().substr(name.size()));
    }
    source.group = systems.front().substr(name.size() + 1);
  }
  return [source] { return open_hdf5_store(source.path, source.group); };
}

System read_source(const std::string& name, Reading& reading) {
  const Source source = locate(name);
  if (source.kind == Source::text) return read_structure_file(name, reading);
  if (source.kind == Source::lmdb) return read_lmdb_system(name, reading);
  return read_deepmd(*opener_of(source, name)(), reading);
}

System read_and_warn(const std::string& name, Reading reading) {
  try {
    System system = read_source(name, reading);
    for (const std::string& warning : reading.warnings()) log_warning("{}: {}", name, warning);
    return system;
  } catch (const std::bad_alloc&) {
    fail("{}: its frames do not fit in memory; use fewer of them, as \"test -n\" does", name);
  }
}

}  // namespace

std::vector<std::string> find_systems(const std::string& path) {
  return systems_in(locate(path), path);
}

System read_system(const std::string& name) { return read_and_warn(name, {}); }

std::unique_ptr<StoredSystem> open_stored_system(const std::string& name) {
  const Source source = locate(name);
  if (source.kind != Source::folder && source.kind != Source::hdf5) return nullptr;
  return open_deepmd(opener_of(source, name));
}

System read_first_frames(const std::string& name, std::size_t count) {
  return read_and_warn(name, Reading::first(count));
}

std::size_t frames_in(const std::string& name) {
  Reading reading = Reading::only({});
  read_source(name, reading);
  return reading.seen();
}

System read_chosen_frames(const std::string& name, const std::vector<std::size_t>& numbers) {
  System system = read_and_warn(name, Reading::only(numbers));
  if (system.frames.size() != numbers.size()) fail("{}: it changed as it was read", name);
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
  if (target.extension() == ".raw" || target.extension() == ".mdb")
    clash |= same_file(input, target.parent_path());
  if (target.extension() == ".npy") clash |= same_file(input, target.parent_path().parent_path());
  if (clash) fail("{}: the output would replace the input; choose another name", output.string());
}

}  // namespace dpsinter

#include "systems/io/folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/error.h"
#include "core/file.h"
#include "systems/io/limits.h"
#include "systems/io/npy.h"
#include "systems/io/raw.h"

namespace dpsinter {
namespace {

namespace fs = std::filesystem;

// A broken link counts, so that reading it reports the fault and no file is passed over.
bool is_present(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator it(folder, error), end; !error && it != end; it.increment(error)) {
    entries.push_back(*it);
  }
  if (error) fail("{}: cannot list: {}", folder.string(), error.message());
  return entries;
}

class FolderStore final : public DataStore {
 public:
  using DataStore::DataStore;

  std::vector<std::string> sets() const override {
    std::vector<std::string> found;
    for (const fs::directory_entry& entry : entries_of(name())) {
      std::string leaf = entry.path().filename().string();
      std::error_code unknown;
      if (leaf.starts_with("set.") && !entry.is_regular_file(unknown)) {
        found.push_back(std::move(leaf));
      }
    }
    return found;
  }

  bool contains(const std::string& entry) const override { return is_present(path_of(entry)); }

  Array numbers(const std::string& entry) const override {
    return parse(entry, entry.ends_with(".npy") ? parse_npy : parse_raw_table);
  }

  StoredArray open(const std::string& entry) const override {
    return entry.ends_with(".npy") ? open_npy(path_of(entry)) : open_raw_table(path_of(entry));
  }

  std::vector<std::string> names(const std::string& entry) const override {
    return parse(entry, parse_raw_names);
  }

 private:
  template <typename Result>
  Result parse(const std::string& entry, Result (*parser)(std::string_view)) const {
    const std::string path = path_of(entry);
    const std::string bytes = read_file(path, system_limits::file_bytes);
    return with_context(path, [&] { return parser(bytes); });
  }
};

}  // namespace

std::vector<std::string> find_folder_systems(const std::string& root) {
  std::vector<std::string> systems;
  std::vector<std::string> links;
  std::set<fs::path> seen;
  const auto add_if_system = [&](const fs::path& folder) {
    if (!is_present(folder / "type.raw")) return;
    std::error_code unresolved;
    const fs::path real = fs::canonical(folder, unresolved);
    if (unresolved || seen.insert(real).second) systems.push_back(folder.string());
  };
  for (std::vector<fs::path> pending{root}; !pending.empty();) {
    const fs::path folder = std::move(pending.back());
    pending.pop_back();
    add_if_system(folder);
    for (const fs::directory_entry& entry : entries_of(folder)) {
      std::error_code unknown;
      if (entry.is_symlink(unknown)) {
        links.push_back(entry.path().string());
      } else if (entry.is_directory(unknown)) {
        pending.push_back(entry.path());
      }
    }
  }
  // Links come last, so that a system keeps its own name where it has one.
  std::sort(links.begin(), links.end());
  for (const std::string& link : links) add_if_system(link);
  std::sort(systems.begin(), systems.end());
  return systems;
}

std::unique_ptr<DataStore> open_folder_store(const std::string& folder) {
  return std::make_unique<FolderStore>(folder);
}

}  // namespace dpsinter

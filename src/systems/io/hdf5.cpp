#include "systems/io/hdf5.h"

#include "systems/io/hdf5_objects.h"

namespace dpsinter {
namespace {

using hdf5::Group;
using hdf5::library_mutex;

class Hdf5Store final : public DataStore {
 public:
  Hdf5Store(const std::string& file, const std::string& path)
      : DataStore(file + '#' + path), group_(file, path) {}

  std::vector<std::string> sets() const override {
    std::vector<std::string> links = with_context(name(), [&] { return group_.links(false); });
    std::erase_if(links, [](const std::string& link) { return !link.starts_with("set."); });
    return links;
  }

  bool contains(const std::string& entry) const override {
    return with_context(path_of(entry), [&] { return group_.contains(entry); });
  }

  Array numbers(const std::string& entry) const override {
    return with_context(path_of(entry), [&] { return group_.dataset(entry).numbers(); });
  }

  StoredArray open(const std::string& entry) const override {
    const std::string path = path_of(entry);
    return {with_context(path, [&] { return group_.dataset(entry).shape(); }),
            [this, entry, path](std::span<const ValueRange> ranges) {
              return with_context(path, [&] { return group_.dataset(entry).numbers(ranges); });
            }};
  }

  std::vector<std::string> names(const std::string& entry) const override {
    return with_context(path_of(entry), [&] { return group_.dataset(entry).names(); });
  }

 private:
  std::lock_guard<std::mutex> lock_{library_mutex};
  Group group_;
};

// With one slash in front and none behind.
std::string absolute_path(std::string_view group) {
  while (group.starts_with('/')) group.remove_prefix(1);
  while (group.ends_with('/')) group.remove_suffix(1);
  return '/' + std::string(group);
}

}  // namespace

bool is_hdf5(std::string_view start) {
  // A block of the user's may come first, of 512 bytes or a larger power of two.
  for (std::size_t at = 0; at < start.size(); at = std::max<std::size_t>(512, 2 * at)) {
    if (start.substr(at).starts_with("\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

std::vector<std::string> find_hdf5_systems(const std::string& file, const std::string& group) {
  const std::lock_guard lock(library_mutex);
  const std::string root = absolute_path(group);
  const Group opened(file, root);
  constexpr std::string_view marker = "/type.raw";
  std::vector<std::string> systems;
  for (const std::string& link : with_context(file, [&] { return opened.links(true); })) {
    const std::string path = fmt::format("{}/{}", root, link);
    if (!path.ends_with(marker)) continue;
    systems.push_back(file + '#' + absolute_path(path.substr(0, path.size() - marker.size())));
  }
  std::sort(systems.begin(), systems.end());
  return systems;
}

std::unique_ptr<DataStore> open_hdf5_store(const std::string& file, const std::string& group) {
  return std::make_unique<Hdf5Store>(file, absolute_path(group));
}

}  // namespace dpsinter

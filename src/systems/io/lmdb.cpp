#include "systems/io/lmdb.h"

#include <lmdb.h>

#include <filesystem>
#include <map>
#include <numeric>

#include "systems/io/lmdb_records.h"

namespace dpsinter {
namespace {

// The library maps the file, and every page that was read counts as the process's memory until it
// is closed. So it is opened afresh for this many frames at a time.
constexpr std::size_t frames_per_opening = 256;

class Database {
 public:
  explicit Database(const std::string& path) {
    MDB_env* environment = nullptr;
    require(mdb_env_create(&environment));
    environment_.reset(environment);
    // The library raises this to the data's size. The size that dpdata stores is 1 TiB.
    require(mdb_env_set_mapsize(environment, 1));
    require(mdb_env_open(environment, path.c_str(), MDB_RDONLY | MDB_NOLOCK | MDB_NORDAHEAD, 0));
    MDB_envinfo info{};
    MDB_stat stat{};
    require(mdb_env_info(environment, &info));
    require(mdb_env_stat(environment, &stat));
    std::error_code unknown;
    if (info.me_last_pgno >=
        std::filesystem::file_size(path + "/data.mdb", unknown) / stat.ms_psize)
      fail("its data.mdb is cut short");
    MDB_txn* transaction = nullptr;
    require(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &transaction));
    transaction_.reset(transaction);
    require(mdb_dbi_open(transaction, nullptr, 0, &table_));
  }

  std::string_view record(std::string key) const {
    MDB_val name{key.size(), key.data()};
    MDB_val value{};
    const int status = mdb_get(transaction_.get(), table_, &name, &value);
    if (status == MDB_NOTFOUND) fail("there is no record {}", key);
    require(status);
    return {static_cast<const char*>(value.mv_data), value.mv_size};
  }

 private:
  static void require(int status) {
    if (status != 0) fail("LMDB cannot read it: {}", mdb_strerror(status));
  }

  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_{nullptr, mdb_env_close};
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_{nullptr, mdb_txn_abort};
  MDB_dbi table_ = 0;
};

LmdbMetadata read_lmdb_metadata(const std::string& path) {
  return with_context(path, [&] {
    const Database database(path);
    const std::string_view record = database.record("__metadata__");
    return with_context("__metadata__", [&] { return parse_lmdb_metadata(record); });
  });
}

// Some frames of a set.
class LmdbFrames final : public StoredSystem {
 public:
  LmdbFrames(std::string path, const LmdbMetadata& metadata, std::vector<std::uint32_t> numbers)
      : path_(std::move(path)),
        type_map_(metadata.type_map),
        key_digits_(metadata.key_digits),
        numbers_(std::move(numbers)) {}

  std::size_t size() const override { return numbers_.size(); }
  bool seeks() const override { return true; }

  StoredFrames read(std::size_t first, std::size_t count,
                    std::span<const ExtraArray> extras) const override {
    StoredFrames frames{{path_, type_map_}};
    const Database database = with_context(path_, [&] { return Database(path_); });
    const std::size_t end = std::min(first + std::min(count, frames_per_opening), size());
    for (std::size_t frame = first; frame < end; ++frame) {
      with_context(describe(frame, ""), [&] {
        const std::string key = fmt::format("{:0{}}", numbers_[frame], key_digits_);
        parse_lmdb_frame(database.record(key), extras, frames);
      });
      frames.system.frame_numbers.push_back(numbers_[frame]);
    }
    return frames;
  }

  std::string describe(std::size_t frame, std::string_view array) const override {
    return fmt::format("{}: frame {}{}{}", path_, numbers_[frame], array.empty() ? "" : ": ",
                       array);
  }

  void for_each(const std::function<void(Frame&)>& visit) const {
    for (std::size_t first = 0; first < size(); first += frames_per_opening) {
      StoredFrames some = read(first, frames_per_opening, {});
      std::ranges::for_each(some.system.frames, visit);
    }
  }

 private:
  std::string path_;
  std::vector<std::string> type_map_;
  std::size_t key_digits_;
  std::vector<std::uint32_t> numbers_;
};

}  // namespace

bool is_lmdb_set(const std::string& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path + "/data.mdb", absent);
}

System read_lmdb_system(const std::string& path, Reading& reading) {
  const LmdbMetadata metadata = read_lmdb_metadata(path);
  std::vector<std::uint32_t> wanted;
  for (std::uint32_t frame = 0; frame < metadata.frames && !reading.finished(); ++frame) {
    if (reading.takes_next()) wanted.push_back(frame);
  }
  System system{path, metadata.type_map};
  LmdbFrames(path, metadata, std::move(wanted)).for_each([&](Frame& frame) {
    system.frames.push_back(std::move(frame));
  });
  return system;
}

std::vector<LmdbGroup> open_lmdb_groups(const std::string& path, bool by_source) {
  LmdbMetadata metadata = read_lmdb_metadata(path);
  if (metadata.atoms.empty()) {
    std::vector<std::uint32_t> all(metadata.frames);
    std::iota(all.begin(), all.end(), 0);
    LmdbFrames(path, metadata, std::move(all)).for_each([&](const Frame& frame) {
      metadata.atoms.push_back(frame.size());
    });
  }
  by_source = by_source && !metadata.sources.empty();
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::uint32_t>> members;
  for (std::uint32_t frame = 0; frame < metadata.frames; ++frame)
    members[{by_source ? metadata.sources[frame] : 0, metadata.atoms[frame]}].push_back(frame);
  std::vector<LmdbGroup> groups;
  groups.reserve(members.size());
  for (auto& [key, numbers] : members)
    groups.push_back({key.first, std::make_unique<LmdbFrames>(path, metadata, std::move(numbers))});
  return groups;
}

}  // namespace dpsinter

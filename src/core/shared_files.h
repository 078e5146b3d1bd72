// Files that several processes may reach at once. Errors name the file.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace dpsinter {

// Text that is added to the end of a file whole or not at all, and not mixed with what another
// process adds. Opening one before long work finds an unwritable output early.
class AppendedFile {
 public:
  explicit AppendedFile(std::filesystem::path path);

  void write(std::string_view text) { text_ += text; }
  void commit() const;

 private:
  std::filesystem::path path_;
  std::string text_;
};

// An exclusive lock on a file, which ends with its owner's process however that ends. The file
// exists only while the lock is held, or after its owner was killed.
class FileLock {
 public:
  // Does not wait. `owner` describes this process to others that want the lock.
  FileLock(std::filesystem::path path, std::string_view owner);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  // If another process holds the lock, this is its description.
  const std::optional<std::string>& other_owner() const { return other_owner_; }

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  std::optional<std::string> other_owner_;
};

}  // namespace dpsinter

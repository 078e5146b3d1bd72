// Whole-file reads and atomic writes. Errors name the file.
#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

namespace dpsinter {

// Refuses a file larger than `max_bytes` before reading any of it.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

// The first `count` bytes, or all of a shorter file.
std::string read_file_start(const std::filesystem::path& path, std::size_t count);

// A file that appears whole or not at all. Bytes go to a temporary file beside the target, which
// commit() renames. Opening one before long work finds an unwritable output early. A link is
// followed, and a device or pipe such as /dev/stdout is written to directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void fail_to_write() const;

  std::filesystem::path path_;    // As the user gave it.
  std::filesystem::path target_;  // With links followed.
  std::string temporary_;         // Empty when writing directly, and after commit().
  std::FILE* stream_ = nullptr;
};

void write_file(const std::filesystem::path& path, std::string_view bytes);

// Removes the temporary files of every open AtomicFile. Safe to call from a signal handler.
void discard_unfinished_files() noexcept;

bool same_file(const std::filesystem::path& a, const std::filesystem::path& b);

}  // namespace dpsinter

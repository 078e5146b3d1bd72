#include "core/shared_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "core/error.h"
#include "core/file.h"
#include "core/log.h"

namespace dpsinter {
namespace {

int open_to_write(const std::filesystem::path& path, int flags) {
  const int descriptor = ::open(path.c_str(), flags | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor < 0) fail("{}: cannot write: {}", path.string(), std::strerror(errno));
  return descriptor;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

// Whether the open file is still the one of that name.
bool has_name(int descriptor, const std::filesystem::path& path) {
  struct stat open {};
  struct stat named {};
  return ::fstat(descriptor, &open) == 0 && ::stat(path.c_str(), &named) == 0 &&
         open.st_ino == named.st_ino;
}

}  // namespace

AppendedFile::AppendedFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code unknown;
  // The reader of a pipe would take this trial for the end of the text.
  if (!std::filesystem::is_other(path_, unknown)) const AtomicFile writable(path_);
}

void AppendedFile::commit() const {
  if (std::error_code unknown; std::filesystem::is_other(path_, unknown))
    return write_file(path_, text_);
  const int descriptor = open_to_write(path_, O_RDWR | O_APPEND);
  ::flock(descriptor, LOCK_EX);
  const off_t end = ::lseek(descriptor, 0, SEEK_END);
  char last = '\n';
  const bool ends_within_line =
      end > 0 && ::pread(descriptor, &last, 1, end - 1) == 1 && last != '\n';
  const bool written =
      write_all(descriptor, ends_within_line ? "\n" : "") && write_all(descriptor, text_);
  const std::string cause = std::strerror(errno);
  const bool whole = written || end < 0 || ::ftruncate(descriptor, end) == 0;
  ::close(descriptor);
  if (!written)
    fail("{}: cannot write: {}{}", path_.string(), cause,
         whole ? "" : "; its last lines may be cut short");
}

FileLock::FileLock(std::filesystem::path path, std::string_view owner) : path_(std::move(path)) {
  // An owner removes the file as it leaves, and a lock on a removed file would keep nobody out.
  while (descriptor_ < 0 || !has_name(descriptor_, path_)) {
    if (descriptor_ >= 0) ::close(descriptor_);
    descriptor_ = open_to_write(path_, O_RDWR);
    if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) continue;
    if (errno != EWOULDBLOCK) {
      log_warning("{}: this file system has no locks, so start no second run here: {}",
                  path_.string(), std::strerror(errno));
      return;
    }
    std::array<char, 256> other{};
    const bool named = ::read(descriptor_, other.data(), other.size() - 1) > 0;
    other_owner_ = named ? other.data() : "another process";
    return;
  }
  if (::ftruncate(descriptor_, 0) == 0) write_all(descriptor_, owner);
}

FileLock::~FileLock() {
  if (!other_owner_) ::unlink(path_.c_str());
  ::close(descriptor_);
}

}  // namespace dpsinter

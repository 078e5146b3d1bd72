#include "core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <memory>
#include <random>

#include "core/error.h"

namespace dpsinter {
namespace {

namespace fs = std::filesystem;

// The paths of open temporary files, in a form that a signal handler may read.
std::array<std::atomic<const char*>, 32> unfinished;

void replace_unfinished(const char* from, const char* to) {
  for (auto& slot : unfinished) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

std::size_t regular_file_size(const fs::path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) {
    fail("{}: cannot open: {}", path.string(), std::strerror(errno));
  }
  if (S_ISDIR(status.st_mode)) fail("{}: is a folder, not a file", path.string());
  if (!S_ISREG(status.st_mode)) fail("{}: is not a regular file", path.string());
  return static_cast<std::size_t>(status.st_size);
}

struct Closer {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

}  // namespace

std::string read_file_start(const fs::path& path, std::size_t count) {
  std::string bytes(std::min(count, regular_file_size(path)), '\0');
  const std::unique_ptr<std::FILE, Closer> stream(std::fopen(path.c_str(), "rbe"));
  if (!stream) fail("{}: cannot open: {}", path.string(), std::strerror(errno));
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), stream.get()));
  if (std::ferror(stream.get()) != 0) {
    fail("{}: cannot read: {}", path.string(), std::strerror(errno));
  }
  return bytes;
}

std::string read_file(const fs::path& path, std::size_t max_bytes) {
  const std::size_t size = regular_file_size(path);
  if (size > max_bytes) {
    fail("{}: its {} bytes are past the limit of {}", path.string(), size, max_bytes);
  }
  return read_file_start(path, size);
}

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  if (path_.empty()) fail("the name of the output file is empty");
  struct stat status {};
  const bool exists = ::stat(path_.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    stream_ = std::fopen(path_.c_str(), "wbe");
  } else if (!exists || ::access(path_.c_str(), W_OK) == 0) {
    std::error_code unresolved;
    target_ = fs::canonical(path_, unresolved);
    if (unresolved) target_ = path_;
    const std::string name = fmt::format(".dpsinter-{:08x}.tmp", std::random_device()());
    temporary_ = (target_.parent_path() / name).string();
    stream_ = std::fopen(temporary_.c_str(), "wbxe");
  }
  if (stream_ == nullptr) fail_to_write();
  if (temporary_.empty()) return;
  replace_unfinished(nullptr, temporary_.c_str());
  if (exists) ::fchmod(::fileno(stream_), status.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (stream_ != nullptr) std::fclose(stream_);
  if (temporary_.empty()) return;
  ::unlink(temporary_.c_str());
  replace_unfinished(temporary_.c_str(), nullptr);
}

void AtomicFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream_) != bytes.size()) fail_to_write();
}

void AtomicFile::commit() {
  if (std::fflush(stream_) != 0) fail_to_write();
  if (!temporary_.empty() && ::fsync(::fileno(stream_)) != 0) fail_to_write();
  if (std::fclose(std::exchange(stream_, nullptr)) != 0) fail_to_write();
  if (temporary_.empty()) return;
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write();
  replace_unfinished(temporary_.c_str(), nullptr);
  temporary_.clear();
}

void AtomicFile::fail_to_write() const {
  fail("{}: cannot write: {}", path_.string(), std::strerror(errno));
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

void discard_unfinished_files() noexcept {
  for (const auto& slot : unfinished) {
    if (const char* path = slot.load()) ::unlink(path);
  }
}

bool same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code unknown;
  return std::filesystem::equivalent(a, b, unknown);
}

}  // namespace dpsinter

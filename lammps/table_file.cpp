#include "table_file.h"

#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include "failure.h"

namespace dpsinter_lammps {
namespace {

// This much of a file holds any header, with its paths, and the start of the first row.
constexpr std::size_t table_start_bytes = 1 << 16;

std::mutex opened_tables_mutex;
std::set<std::filesystem::path> opened_tables;

// A row starts with a step and six numbers in the form 1.234567e-02.
bool is_deviation_row(const std::string& line) {
  std::istringstream words(line);
  std::string word;
  if (!(words >> word) || word.find_first_not_of("0123456789") != std::string::npos) return false;
  for (int column = 0; column < 6; ++column) {
    if (!(words >> word)) return false;
    char* end = nullptr;
    std::strtod(word.c_str(), &end);
    // The letter n is in nan and inf.
    if (*end != '\0' || word.find_first_of("en") == std::string::npos) return false;
  }
  return true;
}

// A table that was begun after read_restart has no header.
bool is_empty_or_deviations(const std::string& path) {
  std::string start(table_start_bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(path, ": cannot read it to see what out_file would replace");
  start.resize(file.read(start.data(), table_start_bytes).gcount());
  if (start.find('\0') != std::string::npos) return false;
  std::istringstream lines(start);
  bool has_comment = false;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with('#')) return !has_comment && is_deviation_row(line);
    if (line.find("step") != std::string::npos && line.find(" max_devi_v ") != std::string::npos)
      return true;
    has_comment = true;
  }
  return !has_comment;
}

}  // namespace

TableFile::TableFile(LAMMPS_NS::LAMMPS* lmp, std::string path, bool append)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "ae"), std::fclose) {
  if (!file_) fail_to_write();
  std::error_code unknown;
  if (!std::filesystem::is_regular_file(path_, unknown)) return;
  // The lock belongs to this opening of the file, so it also keeps out a second style of a hybrid.
  if (::flock(::fileno(file_.get()), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) {
      fail(path_, ": another committee is writing to this file; give each its own out_file, or ",
           "one of them \"out_freq 0\"");
    }
    warn(lmp, path_ + ": this file system has no locks, so give no other committee this out_file");
  }
  if (!is_empty_or_deviations(path_)) {
    fail(path_, ": out_file would ", append ? "add to" : "replace",
         " a file that is no table of deviations; move that, or choose another out_file");
  }
  if (!append && ::ftruncate(::fileno(file_.get()), 0) != 0) fail_to_write();
  const std::lock_guard lock(opened_tables_mutex);
  opened_tables.insert(std::filesystem::canonical(path_, unknown));
}

bool was_opened_before(const std::string& path) {
  std::error_code unknown;
  const std::filesystem::path file = std::filesystem::canonical(path, unknown);
  const std::lock_guard lock(opened_tables_mutex);
  return !unknown && opened_tables.contains(file);
}

void TableFile::write_line(const std::string& line) const {
  if (std::fputs((line + "\n").c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0)
    fail_to_write();
}

void TableFile::fail_to_write() const { fail(path_, ": cannot write: ", std::strerror(errno)); }

}  // namespace dpsinter_lammps

#include "systems/io/python_process.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "core/error.h"
#include "core/file.h"
#include "core/installation.h"
#include "systems/io/fields.h"

namespace dpsinter {
namespace {

namespace fs = std::filesystem;

// The folders of a variable such as PATH, without those that depend on the working directory.
Words fixed_folders(const char* variable) {
  const char* value = std::getenv(variable);
  Words folders = split_at(value == nullptr ? "" : value, ":");
  std::erase_if(folders, [](std::string_view folder) { return !folder.starts_with('/'); });
  return folders;
}

std::vector<std::string> python_environment() {
  Words folders = fixed_folders("PYTHONPATH");
  std::erase_if(folders, [](std::string_view folder) { return same_file(folder, "."); });
  std::vector<std::string> entries = {"PYTHONSAFEPATH=1",
                                      fmt::format("PYTHONPATH={}", fmt::join(folders, ":"))};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("PYTHONSAFEPATH=") && !text.starts_with("PYTHONPATH=")) {
      entries.emplace_back(text);
    }
  }
  return entries;
}

std::vector<char*> as_pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

std::vector<std::string> find_pythons() {
  std::error_code unknown;
  const fs::path program = fs::read_symlink("/proc/self/exe", unknown);
  std::vector<fs::path> folders;
  // Within Python, only the name that started it shows its virtual environment.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (const auto* started = reinterpret_cast<const char*>(::getauxval(AT_EXECFN))) {
    if (started[0] == '/' || same_file(started, program)) {
      folders.push_back(fs::absolute(started, unknown).parent_path());
    }
  }
  folders.push_back(installation_prefix() / "bin");
  for (const std::string_view folder : fixed_folders("PATH")) folders.emplace_back(folder);

  std::vector<std::string> pythons;
  for (const fs::path& folder : folders) {
    for (const char* name : {"python3", "python"}) {
      const fs::path python = folder / name;
      const auto is_same = [&](const fs::path& other) {
        return same_file(other.parent_path(), folder) && same_file(other, python);
      };
      if (python.is_absolute() && ::access(python.c_str(), X_OK) == 0 &&
          std::ranges::none_of(pythons, is_same)) {
        pythons.push_back(python.string());
      }
    }
  }
  return pythons;
}

PythonProcess::PythonProcess(const std::string& python, const std::string& script,
                             const std::string& argument) {
  std::vector<std::string> arguments = {python, "-c", script, argument};
  std::vector<std::string> environment = python_environment();
  // Messages go to a file in memory, so that the script never waits for them to be read.
  messages_.reset(::fdopen(::memfd_create("messages", MFD_CLOEXEC), "rb"));
  std::array<int, 2> ends{};
  if (!messages_ || ::pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail("cannot start Python: {}", std::strerror(errno));
  }
  output_.reset(::fdopen(ends[0], "rb"));
  const Stream writing_end(::fdopen(ends[1], "wb"));
  if (!output_ || !writing_end) fail("cannot start Python: {}", std::strerror(errno));

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, ::fileno(messages_.get()), STDERR_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (::posix_spawn(&id_, python.c_str(), &actions, nullptr, as_pointers(arguments).data(),
                    as_pointers(environment).data()) != 0) {
    id_ = 0;
  }
  ::posix_spawn_file_actions_destroy(&actions);
}

std::string PythonProcess::finish() {
  if (id_ == 0) return "";
  if (std::feof(output_.get()) == 0) ::kill(id_, SIGKILL);
  output_.reset();
  while (::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
  id_ = 0;

  // The outcome comes last, and this is room for it and for some warnings.
  constexpr off_t max_message_bytes = 1 << 16;
  const int file = ::fileno(messages_.get());
  const off_t size = ::lseek(file, 0, SEEK_END);
  std::string text(max_message_bytes, '\0');
  const ssize_t count =
      ::pread(file, text.data(), text.size(), std::max<off_t>(size - max_message_bytes, 0));
  text.resize(std::max<ssize_t>(count, 0));
  return text;
}

}  // namespace dpsinter

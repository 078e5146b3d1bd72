#include "plugin/build_folder.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "core/error.h"
#include "core/file.h"
#include "core/text.h"

namespace dpsinter::plugin {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view folder_prefix = ".dpsinter-building-";
constexpr std::chrono::minutes time_limit{10};
constexpr std::size_t most_output_bytes = 1 << 20;
constexpr std::size_t excerpt_lines = 6;
constexpr std::size_t excerpt_line_bytes = 400;

std::string wait_for(pid_t process) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  int status = 0;
  while (::waitpid(process, &status, WNOHANG) == 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (std::chrono::steady_clock::now() < deadline) continue;
    ::kill(process, SIGKILL);
    ::waitpid(process, nullptr, 0);
    return fmt::format("did not end within {} minutes", time_limit.count());
  }
  if (WIFSIGNALED(status)) return fmt::format("ended with \"{}\"", ::strsignal(WTERMSIG(status)));
  return WEXITSTATUS(status) == 0 ? "" : fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace

std::string Outcome::excerpt() const {
  std::vector<std::string_view> lines;
  std::vector<std::string_view> errors;
  for (std::string_view rest = output; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (trim(line).empty()) continue;
    lines.push_back(trim(line));
    for (const char* mark : {"error: ", "ERROR", "WARNING: dpsinter", "undefined "}) {
      if (line.find(mark) == line.npos) continue;
      errors.push_back(trim(line));
      break;
    }
  }
  if (errors.empty())
    errors.assign(lines.end() - std::min(lines.size(), excerpt_lines), lines.end());
  errors.resize(std::min(errors.size(), excerpt_lines));
  std::string text;
  for (const std::string_view line : errors)
    text.append("\n  ").append(line.substr(0, excerpt_line_bytes));
  return text;
}

BuildFolder::BuildFolder(const fs::path& parent) {
  // A build that was interrupted has left its folder.
  std::error_code ignored;
  for (const fs::path& old : fs::directory_iterator(parent, ignored)) {
    const auto age = fs::file_time_type::clock::now() - fs::last_write_time(old, ignored);
    if (old.filename().string().starts_with(folder_prefix) && age > time_limit)
      fs::remove_all(old, ignored);
  }
  std::string name = fmt::format("{}XXXXXX", (fs::absolute(parent) / folder_prefix).string());
  if (::mkdtemp(name.data()) == nullptr)
    fail("{}: cannot write: {}", parent.string(), std::strerror(errno));
  folder_ = name;
}

BuildFolder::~BuildFolder() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

Outcome BuildFolder::run(std::vector<std::string> words) const {
  const std::string name = words.at(0);
  if (name.find('/') != name.npos) words[0] = fs::absolute(name).string();
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LAMMPS_PLUGIN_PATH=")) environment.push_back(*entry);
  }
  environment.push_back(nullptr);

  const fs::path output = folder_ / "output.txt";
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  ::posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_addchdir_np(&actions, folder_.c_str());
  pid_t process = 0;
  const int error = ::posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(),
                                   environment.data());
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot run {}: {}", name, std::strerror(error));
  std::string failure = wait_for(process);
  return {std::move(failure), read_file_start(output, most_output_bytes)};
}

}  // namespace dpsinter::plugin

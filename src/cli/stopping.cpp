#include "cli/stopping.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "train/communicator.h"

namespace dpsinter::cli {
namespace {

std::atomic<bool> stop_asked = false;

std::atomic<bool> work_is_done = false;

// A launcher that is alive answers its ranks' farewell well within this time.
constexpr unsigned seconds_to_leave = 3;

// A rank whose shell has ended gives up on the other ranks after this many of those waits.
constexpr int most_waits = 3;

const pid_t first_parent = ::getppid();

// A write to standard error waits for its reader, and Open MPI stops reading a second before it
// signals its ranks. So after a stop, messages that would wait are held in memory until the work
// is saved. The write that the signal interrupted starts again, and goes there too. They are lost
// if the reader does not come back in the seconds that the process then has left.
class HeldMessages {
 public:
  void prepare() {
    stream_ = ::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    memory_ = ::memfd_create("messages", MFD_CLOEXEC);
  }

  // A signal handler may call this.
  void hold_if_stalled() {
    const int interrupted = errno;
    pollfd room = {.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
    if (!work_is_done && ::poll(&room, 1, 0) == 0 && ::dup2(memory_, STDERR_FILENO) >= 0)
      holding_ = true;
    errno = interrupted;
  }

  void release() {
    if (!holding_.exchange(false)) return;
    ::dup2(stream_, STDERR_FILENO);
    ::lseek(memory_, 0, SEEK_SET);
    std::array<char, BUFSIZ> text{};
    for (ssize_t count = 0; (count = ::read(memory_, text.data(), text.size())) > 0;)
      std::fwrite(text.data(), 1, count, stderr);
  }

 private:
  int stream_ = -1;
  int memory_ = -1;
  std::atomic<bool> holding_ = false;
};

HeldMessages held_messages;

// After a stop this runs every few seconds. A launcher that sees the ranks' shells end may kill
// some ranks and miss others, which would then wait for their peers for ever.
extern "C" void leave_if_forsaken(int /*signal*/) {
  static std::atomic<std::uint64_t> last_call = 0;
  static std::atomic<int> waits = 0;
  const std::uint64_t call = train::current_mpi_call();
  waits = last_call.exchange(call) == call && call != 0 ? waits + 1 : 1;
  if (work_is_done || (waits >= most_waits && ::getppid() != first_parent)) ::_exit(1);
  held_messages.hold_if_stalled();
  ::alarm(seconds_to_leave);
}

extern "C" void ask_to_stop(int /*signal*/) {
  stop_asked = true;
  // Whatever read the messages may have had the same signal, and the work is still to be saved.
  std::signal(SIGPIPE, SIG_IGN);
  held_messages.hold_if_stalled();
  std::signal(SIGALRM, leave_if_forsaken);
  ::alarm(seconds_to_leave);
}

}  // namespace

// A repeated signal must not end the program: launchers pass on what their ranks have already had.
bool should_stop() {
  static const bool listening = [] {
    held_messages.prepare();
    std::signal(SIGINT, ask_to_stop);
    std::signal(SIGTERM, ask_to_stop);
    if (std::signal(SIGHUP, ask_to_stop) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // For nohup.
    return true;
  }();
  return listening && stop_asked;
}

void leave_soon_after_a_stop() {
  work_is_done = true;
  if (stop_asked) ::alarm(seconds_to_leave);
  held_messages.release();
}

}  // namespace dpsinter::cli

#include "ipi/connection.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>

#include "core/error.h"
#include "core/progress.h"

namespace dpsinter::ipi {
namespace {

// A connected socket, or -1 with the cause in errno.
int try_to_connect(int family, const sockaddr* address, socklen_t size) {
  const int socket = ::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (socket < 0 || ::connect(socket, address, size) == 0) return socket;
  const int cause = errno;
  ::close(socket);
  errno = cause;
  return -1;
}

[[noreturn]] void fail_to_connect(int cause) {
  fail("cannot connect: {}; start i-PI first", std::strerror(cause));
}

int connect_unix(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    fail("a socket's path has at most {} bytes", sizeof address.sun_path - 1);
  }
  path.copy(address.sun_path, path.size());
  const int socket = try_to_connect(AF_UNIX, reinterpret_cast<sockaddr*>(&address), sizeof address);
  if (socket < 0) fail_to_connect(errno);
  return socket;
}

int connect_tcp(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int status = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found);
  if (status != 0) fail("cannot find the host: {}", ::gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  int socket = -1;
  for (const addrinfo* next = found; next != nullptr && socket < 0; next = next->ai_next) {
    socket = try_to_connect(next->ai_family, next->ai_addr, next->ai_addrlen);
  }
  if (socket < 0) fail_to_connect(errno);
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // A server whose machine dies closes nothing. These notice it after about two minutes.
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_KEEPCNT, 6);
  return socket;
}

// Calls `move` with the count so far, until `bytes` have moved.
template <typename Move>
void transfer(std::size_t bytes, Move move) {
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = move(done);
    if (count == 0) fail("the server went away: it closed the connection without saying EXIT");
    if (count < 0 && errno != EINTR) fail("the server went away: {}", std::strerror(errno));
    if (count > 0) done += count;
  }
}

}  // namespace

std::string Address::describe() const {
  return path.empty() ? fmt::format("{}:{}", host, port) : path;
}

Connection::Connection(const Address& address)
    : socket_(address.path.empty() ? connect_tcp(address.host, address.port)
                                   : connect_unix(address.path)) {}

// Closing with bytes unread resets the connection, and that ends i-PI's thread for all its clients.
Connection::~Connection() {
  ::shutdown(socket_, SHUT_WR);
  const Stopwatch clock;
  std::array<char, 1 << 16> unread{};
  pollfd waiting{.fd = socket_, .events = POLLIN};
  while (clock.seconds() < 5 && ::poll(&waiting, 1, 500) > 0) {
    if (::recv(socket_, unread.data(), unread.size(), 0) <= 0) break;
  }
  ::close(socket_);
}

void Connection::receive(void* data, std::size_t bytes) const {
  transfer(bytes, [&](std::size_t done) {
    return ::recv(socket_, static_cast<char*>(data) + done, bytes - done, 0);
  });
}

void Connection::send(std::string_view bytes) const {
  transfer(bytes.size(), [&](std::size_t done) {
    return ::send(socket_, bytes.data() + done, bytes.size() - done, MSG_NOSIGNAL);
  });
}

}  // namespace dpsinter::ipi

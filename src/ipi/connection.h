// A stream socket to a server. Errors give only the cause.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace dpsinter::ipi {

struct Address {
  std::string path;  // Of a Unix socket, or empty for TCP.
  std::string host;
  int port = 0;

  std::string describe() const;
};

class Connection {
 public:
  explicit Connection(const Address& address);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Waits for all of `bytes`. Both fail if the server has gone.
  void receive(void* data, std::size_t bytes) const;
  void send(std::string_view bytes) const;

 private:
  int socket_;
};

}  // namespace dpsinter::ipi

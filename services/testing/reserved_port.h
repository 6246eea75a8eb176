#pragma once

#include <netinet/in.h>

#include <string>

namespace whorl::test_support {

// Reserves a TCP port of 127.0.0.1 for a server, across its restarts. The socket is bound but not
// listening, so Linux does not assign the port as an ephemeral one.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  // Returns "<host>:<port>".
  std::string address() const;
  // Replaces 127.0.0.1 by an IPv4 address of the server's own network namespace.
  void SetHost(const std::string& host);

 private:
  friend class TcpProxy;

  const int socket_;
  sockaddr_in address_ = {};
};

}  // namespace whorl::test_support

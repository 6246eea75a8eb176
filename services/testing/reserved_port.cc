#include "services/testing/reserved_port.h"

#include <absl/log/check.h>
#include <absl/strings/str_cat.h>
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

namespace whorl::test_support {

ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  address_.sin_family = AF_INET;
  address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* const generic_address = reinterpret_cast<sockaddr*>(&address_);
  socklen_t address_size = sizeof address_;
  const int enabled = 1;
  PCHECK(setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled) == 0 &&
         bind(socket_, generic_address, address_size) == 0 &&
         getsockname(socket_, generic_address, &address_size) == 0);
}

ReservedPort::~ReservedPort() { close(socket_); }

std::string ReservedPort::address() const {
  std::array<char, INET_ADDRSTRLEN> host = {};
  return absl::StrCat(inet_ntop(AF_INET, &address_.sin_addr, host.data(), host.size()), ":",
                      ntohs(address_.sin_port));
}

void ReservedPort::SetHost(const std::string& host) {
  CHECK_EQ(inet_pton(AF_INET, host.c_str(), &address_.sin_addr), 1) << host;
}

}  // namespace whorl::test_support

#pragma once

#include <absl/log/check.h>
#include <absl/strings/str_cat.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>

namespace whorl::faults {

// A DNS server on loopback. Every name either has the address 127.0.0.1 or does not exist.
class FakeDnsServer {
 public:
  FakeDnsServer() {
    address_.sin_family = AF_INET;
    address_.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* const generic_address = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    PCHECK(bind(socket_, generic_address, size) == 0 &&
           getsockname(socket_, generic_address, &size) == 0);
    thread_ = std::jthread([this](const std::stop_token& stop_token) {
      while (!stop_token.stop_requested()) AnswerQuery();
    });
  }
  ~FakeDnsServer() {
    thread_ = {};
    close(socket_);
  }

  std::string address() const { return absl::StrCat("127.0.0.1:", ntohs(address_.sin_port)); }

  std::atomic<bool> names_exist = false;

 private:
  // See RFC 1035, section 4.1.
  void AnswerQuery() {
    using std::string_view_literals::operator""sv;
    constexpr size_t kHeaderBytes = 12;
    pollfd source = {socket_, POLLIN, 0};
    if (poll(&source, 1, /*timeout=*/100) <= 0) return;
    std::string message(512, '\0');
    sockaddr client = {};
    socklen_t client_size = sizeof client;
    if (recvfrom(socket_, message.data(), message.size(), 0, &client, &client_size) <= 0) return;
    message.resize(message.find('\0', kHeaderBytes) +
                   5);  // Ends after the question's type and class.
    const bool exists = names_exist;
    const bool has_answer = exists && message.ends_with("\0\1\0\1"sv);
    message.replace(2, kHeaderBytes - 2, "\x81\x80\0\1\0\0\0\0\0\0"sv);
    if (!exists) message[3] |= 3;
    message[7] = has_answer ? 1 : 0;
    if (has_answer) message += "\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x7f\0\0\1"sv;
    sendto(socket_, message.data(), message.size(), 0, &client, client_size);
  }

  const int socket_ = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  sockaddr_in address_ = {};
  std::jthread thread_;
};

}  // namespace whorl::faults

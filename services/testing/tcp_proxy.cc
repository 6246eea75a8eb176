#include "services/testing/tcp_proxy.h"

#include <absl/log/check.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>
#include <list>

namespace whorl::test_support {
namespace {

constexpr int kPollTimeoutMs = 100;

}  // namespace

TcpProxy::TcpProxy(const ReservedPort& target) : target_(target) {
  PCHECK(listen(listen_port_.socket_, SOMAXCONN) == 0);
  accept_thread_ =
      std::jthread([this](const std::stop_token& stop_token) { AcceptConnections(stop_token); });
}

void TcpProxy::AcceptConnections(const std::stop_token& stop_token) {
  std::list<std::future<void>> connections;
  for (pollfd listener = {listen_port_.socket_, POLLIN, 0}; !stop_token.stop_requested();) {
    if (poll(&listener, 1, kPollTimeoutMs) <= 0) continue;
    connections.remove_if([](const auto& connection) {
      return connection.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    const int client_socket = accept4(listen_port_.socket_, nullptr, nullptr, SOCK_CLOEXEC);
    connections.push_back(std::async(std::launch::async, &TcpProxy::ForwardConnection, this,
                                     client_socket, stop_token));
  }
}

void TcpProxy::ForwardConnection(int client_socket, const std::stop_token& stop_token) const {
  const int server_socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const int enabled = 1;
  for (const int descriptor : {client_socket, server_socket}) {
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
  }
  bool is_open = connect(server_socket, reinterpret_cast<const sockaddr*>(&target_.address_),
                         sizeof target_.address_) == 0;
  std::array<char, 1 << 16> buffer;
  for (const int generation = generation_; is_open && !stop_token.stop_requested();) {
    if (generation != generation_) {
      pollfd client = {client_socket, POLLRDHUP, 0};
      is_open = poll(&client, 1, kPollTimeoutMs) <= 0;
      continue;
    }
    std::array<pollfd, 2> sources = {{{block_requests ? -1 : client_socket, POLLIN, 0},
                                      {block_responses ? -1 : server_socket, POLLIN, 0}}};
    poll(sources.data(), sources.size(), kPollTimeoutMs);
    for (const pollfd& source : sources) {
      const bool is_request = source.fd == client_socket;
      if (source.revents == 0 || (is_request ? block_requests : block_responses)) continue;
      const ssize_t byte_count = read(source.fd, buffer.data(), buffer.size());
      is_open &= byte_count > 0 && send(is_request ? server_socket : client_socket, buffer.data(),
                                        byte_count, MSG_NOSIGNAL) == byte_count;
    }
  }
  close(client_socket);
  close(server_socket);
}

}  // namespace whorl::test_support

#pragma once

#include <atomic>
#include <stop_token>
#include <string>
#include <thread>

#include "services/testing/reserved_port.h"

namespace whorl::test_support {

// Forwards loopback TCP connections and simulates network partitions. Thread-safe.
class TcpProxy {
 public:
  // Forwards to `target`, which must outlive the proxy.
  explicit TcpProxy(const ReservedPort& target);

  std::string address() const { return listen_port_.address(); }

  // While a direction is blocked, its bytes are delayed, not dropped.
  std::atomic<bool> block_requests = false;
  std::atomic<bool> block_responses = false;

  // Blocks the open connections forever, like a frozen server behind a load balancer.
  void FreezeConnections() { ++generation_; }

 private:
  void AcceptConnections(const std::stop_token& stop_token);
  void ForwardConnection(int client_socket, const std::stop_token& stop_token) const;

  const ReservedPort& target_;
  const ReservedPort listen_port_;
  std::atomic<int> generation_ = 0;
  std::jthread accept_thread_;
};

}  // namespace whorl::test_support

#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "services/common/base/request_context.h"

namespace whorl::rpc {

// The size limit of a request: the largest sample plus the enclosing message.
inline constexpr int kMaxMessageBytes = 80 << 20;

// The request header in which a caller may supply a request ID, and the trailer that returns it.
inline constexpr char kRequestIdKey[] = "x-request-id";
// The headers of W3C Trace Context.
inline constexpr char kTraceparentKey[] = "traceparent";
inline constexpr char kTraceStateKey[] = "tracestate";

inline constexpr std::string_view kHttpsScheme = "https://";

// Returns the HOST:PORT of an HTTP or HTTPS URL without a path, and any other `address` unchanged.
std::string StripUrlScheme(std::string_view address);

class TlsContext;

// Creates every gRPC channel and listening port, with their TLS and keepalive settings. Copies
// share their TLS contexts. Thread-safe.
class Transport {
 public:
  enum class ChannelType : uint8_t {
    kClientToNode,
    kNodeToNode,  // Pinged every second, to detect an unresponsive peer.
    kNodeToEtcd,
    kNodeToCollector,  // Plaintext unless the address is an https:// URL.
  };

  // A null context selects plaintext for the corresponding connections.
  explicit Transport(std::shared_ptr<TlsContext> tls = nullptr,
                     std::shared_ptr<TlsContext> etcd_tls = nullptr)
      : tls_(std::move(tls)), etcd_tls_(std::move(etcd_tls)) {}

  // Loads the TLS contexts from directories. An empty path selects plaintext.
  static absl::StatusOr<Transport> Open(const std::string& tls_directory,
                                        const std::string& etcd_tls_directory = "");

  // Returns a channel to `address` (HOST:PORT), which connects on first use. The address of etcd or
  // a collector may be a URL; without a TLS context, https:// trusts the system's certificate
  // authorities.
  std::shared_ptr<grpc::Channel> CreateChannel(const std::string& address, ChannelType type) const;

  // Configures `builder` to listen on `address`. Building the server sets `bound_port`, to 0 on
  // failure. gRPC cancels calls while its buffers exceed `buffer_bytes`, and no request may take
  // over three quarters of them.
  void AddListeningPort(grpc::ServerBuilder& builder, const std::string& address, int& bound_port,
                        int64_t buffer_bytes = int64_t{1} << 32) const;

  // Increases when this node loads a new certificate. Callers must then recreate their channels: a
  // connection keeps its original certificate, and workers reject its calls once that expires.
  int certificate_generation() const;

  const std::shared_ptr<TlsContext>& tls() const { return tls_; }
  const std::shared_ptr<TlsContext>& etcd_tls() const { return etcd_tls_; }

 private:
  std::shared_ptr<TlsContext> tls_, etcd_tls_;
};

// A channel that recovers promptly from failed name resolution. gRPC's resolver otherwise backs off
// for up to two minutes, which no channel argument changes. Thread-safe.
class ReconnectingChannel {
 public:
  explicit ReconnectingChannel(std::shared_ptr<grpc::Channel> channel)
      : channel_(std::move(channel)) {}

  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Resolves and connects again if the channel has failed, at most once per second. Call it before
  // each RPC. Does not block.
  void RetryIfFailed();

 private:
  const std::shared_ptr<grpc::Channel> channel_;
  std::atomic<int64_t> last_retry_second_ = 0;
};

// Sets the deadline of `client_context`, unless `deadline` is infinite.
void SetDeadline(grpc::ClientContext& client_context, absl::Time deadline);

// Copies the deadline, request ID and trace context of `context` to an outgoing call.
void PropagateContext(const base::RequestContext& context, grpc::ClientContext& client_context);

}  // namespace whorl::rpc

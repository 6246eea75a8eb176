#include "services/common/rpc/transport.h"

#include <absl/status/status_macros.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "services/common/rpc/tls_context.h"

namespace whorl::rpc {
namespace {

constexpr int kNodeKeepaliveIntervalMs = 1000;
constexpr int kNodeKeepaliveTimeoutMs = 2000;
// The keepalive interval and timeout between clients and nodes. Streams have no deadline, and by
// default gRPC keeps a dead connection open for two hours on the server and forever on the client.
constexpr int kClientKeepaliveMs = 30'000;
// etcd closes connections that ping more often than every 5 s.
constexpr int kEtcdKeepaliveIntervalMs = 6000;
// Each call in progress occupies a thread. Admission control rejects most requests far earlier.
constexpr int kMaxServerThreads = 2048;

}  // namespace

absl::StatusOr<Transport> Transport::Open(const std::string& tls_directory,
                                          const std::string& etcd_tls_directory) {
  Transport transport;
  ABSL_ASSIGN_OR_RETURN(transport.tls_, TlsContext::Open(tls_directory));
  ABSL_ASSIGN_OR_RETURN(transport.etcd_tls_, TlsContext::Open(etcd_tls_directory));
  return transport;
}

std::shared_ptr<grpc::Channel> Transport::CreateChannel(const std::string& address,
                                                        ChannelType type) const {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 500);
  // Despite its name, this argument is the connection timeout.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS,
                   type == ChannelType::kClientToNode ? 10'000 : 2000);
  const bool is_etcd = type == ChannelType::kNodeToEtcd;
  const bool is_collector = type == ChannelType::kNodeToCollector;
  // A collector may reject frequent pings, and each of its calls has a short deadline.
  if (!is_collector) {
    const bool is_client = type == ChannelType::kClientToNode;
    const int node_interval_ms = is_etcd ? kEtcdKeepaliveIntervalMs : kNodeKeepaliveIntervalMs;
    const int timeout_ms = is_client ? kClientKeepaliveMs : kNodeKeepaliveTimeoutMs;
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, is_client ? kClientKeepaliveMs : node_interval_ms);
    arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, timeout_ms);
    arguments.SetInt("grpc.http2.ping_timeout_ms", timeout_ms);
    arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  }
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  const bool accepts_url = is_etcd || is_collector;
  const std::shared_ptr<TlsContext>& tls = is_etcd ? etcd_tls_ : tls_;
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (tls && !is_collector) {
    credentials = tls->MakeChannelCredentials();
  } else if (accepts_url && address.starts_with(kHttpsScheme)) {
    credentials = grpc::SslCredentials({});
  }
  return grpc::CreateCustomChannel(accepts_url ? StripUrlScheme(address) : address, credentials,
                                   arguments);
}

std::string StripUrlScheme(std::string_view address) {
  if (absl::ConsumePrefix(&address, kHttpsScheme) || absl::ConsumePrefix(&address, "http://")) {
    absl::ConsumeSuffix(&address, "/");
  }
  return std::string(address);
}

void Transport::AddListeningPort(grpc::ServerBuilder& builder, const std::string& address,
                                 int& bound_port, int64_t buffer_bytes) const {
  builder.AddListeningPort(address,
                           tls_ ? tls_->MakeServerCredentials() : grpc::InsecureServerCredentials(),
                           &bound_port);
  builder.SetMaxReceiveMessageSize(std::min<int64_t>(kMaxMessageBytes, buffer_bytes / 4 * 3));
  // By default a second server could bind the same port and receive half of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kClientKeepaliveMs);
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kMaxServerThreads).Resize(buffer_bytes));
}

int Transport::certificate_generation() const { return tls_ ? tls_->generation() : 0; }

void ReconnectingChannel::RetryIfFailed() {
  if (channel_->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_TRANSIENT_FAILURE) return;
  const int64_t second = absl::ToUnixSeconds(absl::Now());
  if (last_retry_second_.exchange(second) != second) {
    grpc::experimental::ChannelResetConnectionBackoff(channel_.get());
  }
}

void SetDeadline(grpc::ClientContext& client_context, absl::Time deadline) {
  if (deadline != absl::InfiniteFuture()) client_context.set_deadline(absl::ToChronoTime(deadline));
}

void PropagateContext(const base::RequestContext& context, grpc::ClientContext& client_context) {
  SetDeadline(client_context, context.deadline);
  if (!context.request_id.empty()) client_context.AddMetadata(kRequestIdKey, context.request_id);
  if (const std::optional<base::TraceContext> trace = context.span.GetContext()) {
    client_context.AddMetadata(kTraceparentKey, trace->FormatTraceparent());
    if (!trace->trace_state.empty()) client_context.AddMetadata(kTraceStateKey, trace->trace_state);
  }
}

}  // namespace whorl::rpc

#pragma once

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace whorl::telemetry {
class Logger;
}  // namespace whorl::telemetry

namespace whorl::server {

struct NodeOptions {
  // The node's roles.
  bool enrollment = true;
  bool coordinator = true;
  bool worker = true;

  std::string listen_address = "127.0.0.1:0";  // Port 0 selects any free port.
  std::string advertise_address;  // The worker's address for other nodes, if not `listen_address`.
  std::string metrics_address;    // Empty disables metrics.
  std::string health_address;     // Serves only health checks, without TLS. May be empty.
  // If empty, the node is standalone: it has every role and keeps its metadata in `data_directory`.
  std::vector<std::string> etcd_endpoints;
  int thread_count = 0;            // For search and extraction; 0 means one per available core.
  int64_t memory_limit_bytes = 0;  // 0 means the machine's memory.

  // See docs/security.md. Each path may be empty.
  std::string tls_directory, etcd_tls_directory, policy_file, audit_log_file;
  bool insecure = false;  // Allows plaintext connections on non-loopback addresses.
  // Receives the request log. May be null; otherwise it must outlive the node.
  const telemetry::Logger* logger = nullptr;
  bool log_all_calls = false;
  std::string otlp_endpoint;  // Receives traces. May be empty.
  double trace_sample_ratio = 1;

  // The remaining options apply to the worker role.
  std::string data_directory;
  std::string key_file;
  std::string zone;
  absl::Duration purge_interval = absl::Seconds(10);
  absl::Duration scrub_interval = absl::Hours(24);
  // How long a worker may be unavailable before its replicas are rebuilt on other workers.
  absl::Duration rebuild_after = absl::Seconds(30);
};

// Returns INVALID_ARGUMENT if `options` are inconsistent, or would expose the node without TLS.
absl::Status ValidateNodeOptions(const NodeOptions& options);

// Returns the HOST of `address`, or INVALID_ARGUMENT if it is not of the form HOST:PORT.
absl::StatusOr<std::string> ParseHost(std::string_view address);

}  // namespace whorl::server

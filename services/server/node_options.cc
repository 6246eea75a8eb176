#include "services/server/node_options.h"

#include <absl/status/status_macros.h>
#include <absl/strings/numbers.h>
#include <arpa/inet.h>

#include "services/common/base/errors.h"
#include "services/common/rpc/transport.h"

namespace whorl::server {
namespace {

bool IsLoopback(std::string_view address) {
  const std::string host = ParseHost(rpc::StripUrlScheme(address)).value_or("");
  in_addr ipv4_address = {};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ipv4_address) == 1 &&
          ntohl(ipv4_address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

absl::Status ValidateSecurityOptions(const NodeOptions& options) {
  if (options.tls_directory.empty() != options.policy_file.empty()) {
    return base::InvalidFieldError(
        "--tls and --policy must be used together: --tls authenticates callers "
        "and --policy authorizes them");
  }
  if (options.insecure) return absl::OkStatus();
  for (const std::string& address :
       {options.listen_address, options.metrics_address, options.health_address}) {
    if (!options.tls_directory.empty() || address.empty() || IsLoopback(address)) continue;
    return base::InvalidFieldError("non-loopback address ", address,
                                   " requires --tls and --policy ",
                                   "(`whorl certs` creates both for a trial), or --insecure");
  }
  for (const std::string& address : options.etcd_endpoints) {
    if (!options.etcd_tls_directory.empty() || address.starts_with(rpc::kHttpsScheme) ||
        IsLoopback(address))
      continue;
    return base::InvalidFieldError("non-loopback etcd address ", address,
                                   " requires --etcd-tls or --insecure");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ParseHost(std::string_view address) {
  const size_t colon_index = address.rfind(':');
  uint32_t port = 0;
  if (colon_index == 0 || colon_index == std::string_view::npos ||
      !absl::SimpleAtoi(address.substr(colon_index + 1), &port) || port > UINT16_MAX) {
    return absl::InvalidArgumentError(absl::StrCat("invalid address ", base::Quote(address),
                                                   ": expected HOST:PORT, such as 127.0.0.1:7420"));
  }
  return std::string(address.substr(0, colon_index));
}

absl::Status ValidateNodeOptions(const NodeOptions& options) {
  if (options.etcd_endpoints.empty() &&
      !(options.enrollment && options.coordinator && options.worker)) {
    return absl::InvalidArgumentError(
        "--etcd is required for a node that does not have all three roles");
  }
  if (options.worker && options.data_directory.empty()) {
    return absl::InvalidArgumentError("--data is required: the worker role needs a data directory");
  }
  for (const std::string& address :
       {options.advertise_address, options.metrics_address, options.health_address}) {
    if (!address.empty()) ABSL_RETURN_IF_ERROR(ParseHost(address).status());
  }
  if (!options.otlp_endpoint.empty()) {
    ABSL_RETURN_IF_ERROR(ParseHost(rpc::StripUrlScheme(options.otlp_endpoint)).status());
  }
  ABSL_RETURN_IF_ERROR(ParseHost(options.listen_address).status());
  return ValidateSecurityOptions(options);
}

}  // namespace whorl::server

#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <memory>
#include <string>

#include "services/common/auth/audit_log.h"
#include "services/common/auth/policy_store.h"
#include "services/common/rpc/transport.h"
#include "services/common/telemetry/metrics.h"
#include "services/server/node_options.h"

namespace whorl::server {

// A node's TLS directories, policy file and audit log.
struct SecurityFiles {
  // Opens those that `options` name.
  static absl::StatusOr<SecurityFiles> Open(const NodeOptions& options);

  rpc::Transport transport;
  std::unique_ptr<auth::PolicyStore> policy_store;  // Null without a policy.
  std::unique_ptr<auth::AuditLog> audit_log;        // Null without an audit log.
};

// Keeps SecurityFiles up to date, and reports their state in metrics and logs. Not thread-safe.
class SecurityFileMonitor {
 public:
  // Both arguments must outlive this object.
  SecurityFileMonitor(const SecurityFiles& files, telemetry::MetricRegistry& metrics);

  // Reloads the TLS directories and the policy, and syncs the audit log. A file that fails to load
  // keeps its previous version.
  void RefreshFiles();

 private:
  // Does nothing if `tls` is null.
  void ReloadTls(const std::string& label, rpc::TlsContext* tls);
  // Sets the gauge for `label`, and logs `status` if it has changed.
  void ReportStatus(const std::string& label, const absl::Status& status);

  const SecurityFiles& files_;
  telemetry::GaugeFamily& file_ok_;
  telemetry::GaugeFamily& expiry_times_;
  std::map<std::string, absl::Status> last_status_by_label_;
};

}  // namespace whorl::server

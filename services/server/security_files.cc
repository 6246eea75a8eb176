#include "services/server/security_files.h"

#include <absl/log/log.h>
#include <absl/status/status_macros.h>

#include <utility>

#include "services/common/rpc/tls_context.h"

namespace whorl::server {

absl::StatusOr<SecurityFiles> SecurityFiles::Open(const NodeOptions& options) {
  SecurityFiles files;
  ABSL_ASSIGN_OR_RETURN(files.transport,
                        rpc::Transport::Open(options.tls_directory, options.etcd_tls_directory));
  if (!options.policy_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(files.policy_store, auth::PolicyStore::Open(options.policy_file));
  }
  if (!options.audit_log_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(files.audit_log, auth::AuditLog::Open(options.audit_log_file));
  }
  return files;
}

SecurityFileMonitor::SecurityFileMonitor(const SecurityFiles& files,
                                         telemetry::MetricRegistry& metrics)
    : files_(files),
      file_ok_(
          metrics.AddGaugeFamily("file_ok", "0 while the file cannot be reloaded or written.")),
      expiry_times_(metrics.AddGaugeFamily("certificate_expiry_timestamp_seconds",
                                           "Expiry time of the certificates in use.")) {}

void SecurityFileMonitor::RefreshFiles() {
  ReloadTls("tls", files_.transport.tls().get());
  ReloadTls("etcd_tls", files_.transport.etcd_tls().get());
  if (files_.policy_store != nullptr) ReportStatus("policy", files_.policy_store->Reload());
  if (files_.audit_log != nullptr) ReportStatus("audit", files_.audit_log->SyncAndReopen());
}

void SecurityFileMonitor::ReloadTls(const std::string& label, rpc::TlsContext* tls) {
  if (tls == nullptr) return;
  ReportStatus(label, tls->Reload());
  const auth::CertificateExpiry expiry = tls->expiry();
  expiry_times_.Add({{"use", label}}).Set(absl::ToUnixSeconds(expiry.chain));
  expiry_times_.Add({{"use", label + "_authority"}}).Set(absl::ToUnixSeconds(expiry.ca));
}

void SecurityFileMonitor::ReportStatus(const std::string& label, const absl::Status& status) {
  file_ok_.Add({{"file", label}}).Set(status.ok() ? 1 : 0);
  if (std::exchange(last_status_by_label_[label], status) == status) return;
  LOG_IF(ERROR, !status.ok()) << label << ": " << status.message();
  LOG_IF(INFO, status.ok()) << label << ": recovered from the previous error";
}

}  // namespace whorl::server

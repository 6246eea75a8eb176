// The descriptors of whorl.v1.ClusterService.

#include "services/admin/backup_handler.h"
#include "services/admin/cluster_handler.h"
#include "services/api/audit_record.h"
#include "services/api/methods.h"

namespace whorl::api {
namespace {

using admin::BackupHandler;
using admin::ClusterHandler;

void AuditBackupRequest(const v1::BackupRequest&, AuditRecord& record) {
  record.set_templates(true);
}

}  // namespace

void AddClusterMethods(const Handlers& handlers, MethodTable& table) {
  table.Add<v1::GetClusterStatusRequest, v1::GetClusterStatusResponse>({
      .handler = std::bind_front(&ClusterHandler::GetClusterStatus, handlers.cluster),
      .roles = kAdminRoles | auth::kNodeRole,
  });
  table.Add<v1::DrainWorkerRequest, v1::DrainWorkerResponse>({
      .handler = std::bind_front(&ClusterHandler::DrainWorker, handlers.cluster),
      .roles = kAdminRoles,
  });
  table.Add<v1::ResizeClusterRequest, v1::ResizeClusterResponse>({
      .handler = std::bind_front(&ClusterHandler::ResizeCluster, handlers.cluster),
      .roles = kAdminRoles,
  });
  table.Add<v1::BackupRequest, v1::BackupResponse>({
      .handler = std::bind_front(&BackupHandler::Backup, handlers.backups),
      .request_class = RequestClass::kLongRunning,
      .roles = kAdminRoles,
      .audit_request = AuditBackupRequest,
  });
  table.Add<v1::RestoreRequest, v1::RestoreResponse>({
      .handler = std::bind_front(&BackupHandler::Restore, handlers.backups),
      .request_class = RequestClass::kLongRunning,
      .roles = kAdminRoles,
  });
}

}  // namespace whorl::api

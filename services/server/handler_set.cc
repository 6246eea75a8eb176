#include "services/server/handler_set.h"

#include "services/api/methods.h"

namespace whorl::server {

api::MethodTable HandlerSet::MakeMethodTable(const NodeOptions& options) {
  const api::Handlers handlers{.enrollment = &enrollment_handler_,
                               .subjects = &subject_handler_,
                               .galleries = &gallery_handler_,
                               .search = &search_handler_,
                               .cluster = &cluster_handler_,
                               .backups = &backup_handler_,
                               .worker = worker_};
  api::MethodTable table;
  if (options.enrollment) {
    api::AddEnrollmentMethods(handlers, table);
    api::AddGalleryMethods(handlers, table);
  }
  if (options.coordinator) {
    api::AddSearchMethods(handlers, table);
    api::AddClusterMethods(handlers, table);
  }
  if (worker_ != nullptr) api::AddWorkerMethods(handlers, table);
  return table;
}

}  // namespace whorl::server

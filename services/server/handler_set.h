#pragma once

#include "services/admin/backup_handler.h"
#include "services/admin/cluster_handler.h"
#include "services/admin/gallery_handler.h"
#include "services/api/method_table.h"
#include "services/coordinator/search_handler.h"
#include "services/enrollment/enrollment_handler.h"
#include "services/enrollment/subject_handler.h"
#include "services/server/node_options.h"
#include "services/worker/worker.h"

namespace whorl::server {

// Owns a node's request handlers, and the router and compute pool that they share.
class HandlerSet {
 public:
  // `worker` is null unless other nodes call it. All arguments must outlive this object.
  HandlerSet(metadata::ClusterView& view, routing::WorkerDirectory& workers, worker::Worker* worker,
             int thread_count)
      : view_(view), workers_(workers), worker_(worker), compute_pool_(thread_count) {}

  // Returns the methods of the roles in `options`. They must not be invoked after this object is
  // destroyed.
  api::MethodTable MakeMethodTable(const NodeOptions& options);

 private:
  metadata::ClusterView& view_;
  routing::WorkerDirectory& workers_;
  worker::Worker* const worker_;
  base::ComputePool compute_pool_;
  routing::Router router_{view_, workers_};
  coordinator::GallerySearcher searcher_{router_};
  enrollment::EnrollmentHandler enrollment_handler_{router_, searcher_, compute_pool_};
  enrollment::SubjectHandler subject_handler_{router_, workers_};
  admin::GalleryHandler gallery_handler_{router_};
  coordinator::SearchHandler search_handler_{router_, searcher_, compute_pool_};
  admin::ClusterHandler cluster_handler_{view_, workers_};
  admin::BackupHandler backup_handler_{router_, compute_pool_};
};

}  // namespace whorl::server

#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "services/cluster/metadata/cluster_view.h"
#include "services/cluster/routing/linearizable_read.h"
#include "services/cluster/routing/worker_directory.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/request_context.h"

namespace whorl::routing {

// Routes reads and writes to replicas, with retries across failovers and moves. The constructor's
// arguments must outlive it. Thread-safe.
class Router {
 public:
  Router(metadata::ClusterView& view, WorkerDirectory& workers) : view_(view), workers_(workers) {}

  metadata::ClusterView& view() const { return view_; }

  // Runs `query` on the shards in `shard_ids`, which must be of the current layout, or on all if
  // that is empty. The results cover every write acknowledged before the call. Returns UNAVAILABLE
  // if a shard has no available replica, unless `allow_partial` is set and another shard has one.
  // Missing shards are reported by their index in the layout.
  absl::StatusOr<LinearizableRead::Result> Read(const base::RequestContext& context,
                                                const pb::Query& query,
                                                std::vector<uint32_t> shard_ids = {},
                                                bool allow_partial = false);

  // Returns the subject's record, which is empty if the subject has never existed.
  absl::StatusOr<pb::SubjectChange> ReadSubject(const base::RequestContext& context,
                                                uint64_t gallery_id, const std::string& subject_id,
                                                bool with_templates);

  // Returns the first `limit` subjects whose IDs follow `after_subject_id`, sorted by ID.
  absl::StatusOr<std::vector<pb::SubjectRecord>> ListSubjects(const base::RequestContext& context,
                                                              uint64_t gallery_id,
                                                              const std::string& after_subject_id,
                                                              int limit);

  // Returns the size of each non-empty gallery, by gallery ID.
  absl::StatusOr<std::map<uint64_t, pb::GalleryResult>> CountSubjects(
      const base::RequestContext& context);

  // Commits `operations`, and returns the result of each. Retries during a failover if
  // `allow_retry` is set, so each must be idempotent. After SHARD_UNAVAILABLE, an operation may or
  // may not have taken effect.
  std::vector<pb::OperationResult> Write(const base::RequestContext& context,
                                         std::vector<pb::Operation> operations,
                                         bool allow_retry = true);
  // Commits one operation, and returns its result or its error.
  absl::StatusOr<pb::OperationResult> WriteOne(const base::RequestContext& context,
                                               pb::Operation operation);

 private:
  // Like Read. `select_shards` returns `shard_ids` for a layout, and is called again after a
  // resize.
  absl::StatusOr<LinearizableRead::Result> ReadShards(
      const base::RequestContext& context, const pb::Query& query,
      absl::FunctionRef<std::vector<uint32_t>(const placement::Layout&)> select_shards,
      bool allow_partial);

  metadata::ClusterView& view_;
  WorkerDirectory& workers_;
};

// Sends `request` to every member of `topology`, with a timeout of 3 s. Returns the responses by
// worker ID.
std::map<std::string, absl::StatusOr<pb::InspectResponse>> InspectWorkers(
    const base::RequestContext& context, WorkerDirectory& workers,
    const placement::Topology& topology, const pb::InspectRequest& request = {});

// Returns a worker's state of a shard, which is empty if it does not know the shard.
const pb::ReplicaState& GetReplicaState(const pb::InspectResponse& response, uint32_t shard_id);

}  // namespace whorl::routing

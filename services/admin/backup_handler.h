#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <map>

#include "services/cluster/routing/router.h"
#include "services/common/base/compute_pool.h"
#include "whorl/v1/cluster.pb.h"

namespace whorl::admin {

// Implements the Backup and Restore RPCs, whose contracts and errors are in cluster.proto; see also
// docs/storage.md. The constructor's arguments must outlive it. Thread-safe.
class BackupHandler {
 public:
  // Sends one response. Returns an error once the call is cancelled.
  using SendCallback = absl::FunctionRef<absl::Status(const v1::BackupResponse&)>;

  BackupHandler(routing::Router& router, base::ComputePool& pool) : router_(router), pool_(pool) {}

  absl::Status Backup(const base::RequestContext& context, const v1::BackupRequest& request,
                      SendCallback send);
  absl::StatusOr<v1::RestoreResponse> Restore(const base::RequestContext& context,
                                              const v1::RestoreRequest& request);

 private:
  // Returns each shard's sequence number after all previously acknowledged writes.
  absl::StatusOr<pb::BackupCheckpoint> CreateCheckpoint(const base::RequestContext& context,
                                                        const pb::ClusterConfig& config);
  absl::Status BackUpShard(const base::RequestContext& context, uint32_t shard_index,
                           uint64_t after_sequence, SendCallback send);
  // Creates the chunk's galleries, and returns the local ID of each that has not been deleted, by
  // its ID in the backup.
  absl::StatusOr<std::map<uint64_t, uint64_t>> RestoreGalleries(const pb::BackupChunk& chunk);

  routing::Router& router_;
  base::ComputePool& pool_;
};

}  // namespace whorl::admin

#pragma once

#include <absl/status/statusor.h>

#include "services/cluster/metadata/metadata_store.h"
#include "storage/shard/subject_key.h"

namespace whorl::routing {

// Rebuilds the galleries and placements in `store` from the disks of the running workers. Returns
// FAILED_PRECONDITION if an unreachable worker may have newer state, unless `force` is set.
absl::StatusOr<pb::ClusterConfig> RecoverCluster(metadata::MetadataStore& store,
                                                 const rpc::Transport& transport, bool force);

}  // namespace whorl::routing

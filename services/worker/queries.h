#pragma once

#include <absl/status/statusor.h>

#include "services/worker/shard_replica.h"
#include "whorl/internal/v1/worker.pb.h"

namespace whorl::worker {

// Executes a get, list, export or count `query`. Returns UNIMPLEMENTED for any other kind; scans
// are run by ScanQueue.
absl::StatusOr<pb::QueryResult> ExecuteQuery(const ReplicaData& data, const pb::Query& query);

// Returns whether the files or indexes of `replica` may contain an encounter that is listed in
// `tombstone.erased_uids`. Returns true if that cannot be determined.
bool MayContainErasedData(const ShardReplica::View& replica, const pb::SubjectRecord& tombstone);

}  // namespace whorl::worker

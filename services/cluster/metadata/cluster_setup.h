#pragma once

#include <absl/status/statusor.h>

#include "services/cluster/metadata/metadata_store.h"
#include "services/cluster/placement/topology.h"

namespace whorl::metadata {

// Returns the topology in `store`, without caching.
absl::StatusOr<placement::Topology> ReadTopology(MetadataStore& store);

// Writes the configuration of a new cluster, with the gallery "default", to an empty store.
// Idempotent. Returns ALREADY_EXISTS if the store has a cluster with another layout, and
// FAILED_PRECONDITION if a running worker has the data of an earlier cluster.
absl::StatusOr<pb::ClusterConfig> InitCluster(MetadataStore& store, int shard_count,
                                              int replica_count);

}  // namespace whorl::metadata

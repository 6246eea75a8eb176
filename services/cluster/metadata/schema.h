#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "services/cluster/metadata/metadata_store.h"
#include "services/cluster/placement/topology.h"

namespace whorl::metadata {

// The keys of the metadata store. A member key is persistent; lease and gateway keys expire with
// the lease.
inline constexpr char kConfigKey[] = "config";
std::string MakePlacementKey(uint32_t shard_index);
std::string MakeMemberKey(std::string_view worker);
std::string MakeLeaseKey(std::string_view worker);
std::string MakeGatewayKey(std::string_view gateway);

// Returns the value of a placement key, which is empty for a shard that was never placed.
std::string SerializePlacement(const pb::Placement& placement);

// Returns the topology in `records`. Returns DATA_LOSS if a record is corrupt, and
// FAILED_PRECONDITION for a newer format version.
absl::StatusOr<placement::Topology> ParseTopology(const MetadataRecords& records);

}  // namespace whorl::metadata

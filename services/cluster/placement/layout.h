#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/shard/subject_key.h"
#include "whorl/internal/v1/worker.pb.h"

namespace whorl::placement {

inline constexpr int kMaxShards = 1024;
inline constexpr int kMaxReplicas = 7;
// The format version of a configuration whose shard IDs need not start at 0. Release 0.1.0 rejects
// it.
inline constexpr uint32_t kResizedFormatVersion = 2;

// A set of shards with consecutive IDs, which together hold all subjects.
struct Layout {
  uint32_t first_shard = 0;
  uint32_t shard_count = 0;
  int replica_count = 0;

  bool Contains(uint32_t shard_id) const { return shard_id - first_shard < shard_count; }
  uint32_t ComputeShardId(std::string_view subject_key) const {
    return first_shard + shard::ComputeShardIndex(subject_key, shard_count);
  }
  // Returns the sequence number of an empty shard, which exceeds all those of earlier layouts.
  uint64_t GetInitialSequence() const { return uint64_t{first_shard} << 40; }
  bool operator==(const Layout&) const = default;
};

// Returns the layout that serves clients. While only the replica count changes, it has the new one.
Layout GetCurrentLayout(const pb::ClusterConfig& config);
// Returns the layout that a resize is filling, if the shard count is changing.
std::optional<Layout> GetTargetLayout(const pb::ClusterConfig& config);
// Returns the current layout, followed by the target layout if there is one.
std::vector<Layout> ListLayouts(const pb::ClusterConfig& config);

// Returns whether a resize has replaced or abandoned the shard. Its ID is never used again.
bool IsShardRetired(const pb::ClusterConfig& config, uint32_t shard_id);

// Returns the ID of the shard that `operation` applies to.
uint32_t ComputeShardId(const pb::Operation& operation, const Layout& current_layout);

// Returns INVALID_FIELD if a count is out of range.
absl::Status CheckLayoutCounts(int shard_count, int replica_count);

// Records a resize in `config`, or applies it if it only lowers the replica count. Idempotent.
// Returns FAILED_PRECONDITION if a different resize is in progress.
absl::Status BeginResize(pb::ClusterConfig& config, int shard_count, int replica_count);

// Makes the layout of the resize in `config` the current one.
void CompleteResize(pb::ClusterConfig& config);

}  // namespace whorl::placement

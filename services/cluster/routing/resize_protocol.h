#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <vector>

#include "services/cluster/placement/topology.h"
#include "services/cluster/routing/shard_copier.h"

namespace whorl::routing {

// The decisions of a resize; see docs/cluster.md. It does no I/O: a driver alternates between
// storing the edits of AdvanceConfig and running the due copiers. All durable state is in the
// configuration, so drivers may crash or run concurrently. Not thread-safe.
class ResizeProtocol {
 public:
  // `config` must have a resize.
  explicit ResizeProtocol(const pb::ClusterConfig& config);

  // Returns whether the resize in `config` is the one that this object was created for.
  bool IsForResize(const pb::ClusterConfig& config) const;

  // Seals or unseals the old shards or completes the resize, if that is due, and returns whether it
  // changed `config`. That must equal `topology.config`, and be stored by compare-and-swap.
  bool AdvanceConfig(const placement::Topology& topology, absl::Time now,
                     pb::ClusterConfig& config);

  // Returns the copiers that should continue their round. They may run concurrently.
  std::vector<ShardCopier*> ListDueCopiers(const placement::Topology& topology);

  // How long writes may wait for the last round. It doubles after each attempt that fails.
  absl::Duration seal_timeout() const { return seal_timeout_; }

 private:
  int GetMinRoundCount() const;

  const uint32_t first_shard_;
  std::vector<ShardCopier> copiers_;  // Empty if only the replica count changes.
  uint64_t observed_seal_version_ = 0;
  absl::Time seal_change_time_ = absl::InfinitePast();
  absl::Duration seal_timeout_ = absl::Seconds(4);
};

}  // namespace whorl::routing

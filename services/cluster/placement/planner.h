#pragma once

#include <absl/time/time.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "services/cluster/placement/topology.h"
#include "services/cluster/replication/environment.h"

namespace whorl::placement {

// Computes placement hints for a worker's shards. Every worker plans for the members that have a
// lease, and publishes target workers only once membership is stable. Not thread-safe.
class PlacementPlanner {
 public:
  // Targets are withheld for `membership_debounce` after any membership change, and for
  // `rebuild_after` after the lease of a worker with replicas expires.
  PlacementPlanner(absl::Duration membership_debounce, absl::Duration rebuild_after)
      : membership_debounce_(membership_debounce), rebuild_after_(rebuild_after) {}

  // Returns the hints of each shard, in the order of Topology::ListAllPlacements.
  std::vector<replication::PlacementHints> ComputeHints(const Topology& topology,
                                                        bool store_reachable, absl::Time now);

 private:
  bool IsInRebuildGracePeriod(const Topology& topology, absl::Time now);

  const absl::Duration membership_debounce_;
  const absl::Duration rebuild_after_;
  std::set<std::string> workers_;
  std::vector<Layout> layouts_;
  absl::Time membership_change_time_ = absl::InfinitePast();
  std::map<std::string, absl::Time> rebuild_deadlines_;  // By ID of a worker without a lease.
  std::vector<std::vector<std::string>> plan_;
};

}  // namespace whorl::placement

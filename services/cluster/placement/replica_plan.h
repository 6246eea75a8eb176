#pragma once

#include <string>
#include <vector>

#include "services/cluster/placement/topology.h"

namespace whorl::placement {

// Returns, for each shard in the order of Topology::ListAllPlacements, the IDs of the workers that
// should store it, the primary first. Replicas are spread over zones where possible, load is
// balanced, and a membership change moves nearly the minimum number of replicas. Deterministic, so
// every node computes the same plan.
std::vector<std::vector<std::string>> PlanReplicas(const pb::ClusterConfig& config,
                                                   const std::vector<const pb::Member*>& workers);

// Replaces each worker in `plan` whose disk is full and that has no working replica of the shard,
// or removes it if no other worker has space. Deterministic.
void ReplaceFullWorkers(const Topology& topology, std::vector<std::vector<std::string>>& plan);

}  // namespace whorl::placement

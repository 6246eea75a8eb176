#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "storage/shard/subject_key.h"

namespace whorl::replication {

// Returns the in-sync replica of `worker` in `placement`, or null.
inline const pb::Replica* FindReplica(const pb::Placement& placement, std::string_view worker) {
  const auto entry = std::ranges::find(placement.in_sync(), worker, &pb::Replica::worker);
  return entry == placement.in_sync().end() ? nullptr : &*entry;
}

// Returns whether a replica has every batch that was committed while `incarnation` was in sync.
inline bool CanServeReads(const pb::ReplicaState& state, uint64_t incarnation) {
  return state.loaded() && state.incarnation() == incarnation;
}

// Returns whether a replica is at `epoch` and has not proposed a later one. Each epoch is proposed
// by a replica of the previous epoch, so if all of them confirm, no later epoch exists. A sealed
// shard may have been replaced, which only etcd can rule out.
inline bool CanConfirmEpoch(const pb::ReplicaState& state, uint64_t incarnation, uint64_t epoch) {
  return CanServeReads(state, incarnation) && state.placement().epoch() == epoch &&
         !state.has_proposal() && state.placement().seal_version() == 0;
}

}  // namespace whorl::replication

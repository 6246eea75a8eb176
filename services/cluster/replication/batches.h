#pragma once

#include <absl/status/status_macros.h>
#include <absl/status/statusor.h>

#include <vector>

#include "services/cluster/replication/environment.h"

namespace whorl::replication {

// Stores the batch that follows the replica's log tail. Additions are applied immediately. Removals
// are deferred to the next batch, because a search must not miss a subject whose erasure is not
// yet committed.
inline absl::Status ApplyBatch(ReplicaStore& store, const pb::Batch& batch) {
  pb::ReplicaState state = store.state();
  const pb::LogTail committed = std::move(*state.mutable_tail());
  pb::LogTail& tail = *state.mutable_tail();
  tail.Clear();
  tail.set_sequence(batch.sequence());
  std::vector<const pb::SubjectChange*> changes;
  for (const pb::SubjectChange& change : committed.deferred_removals()) changes.push_back(&change);
  for (const pb::SubjectChange& change : batch.changes()) {
    if (change.removes_encounter()) {
      *tail.add_deferred_removals() = change;
    } else {
      tail.add_applied_keys(shard::MakeSubjectKey(change.record()));
      changes.push_back(&change);
    }
  }
  return store.Write(changes, std::move(state));
}

// Returns the replica's latest batch, rebuilt from the subjects: each change is a whole record.
inline absl::StatusOr<pb::Batch> ReadLatestBatch(ReplicaStore& store) {
  const pb::LogTail& tail = store.state().tail();
  pb::Batch batch;
  batch.set_sequence(tail.sequence());
  *batch.mutable_changes() = tail.deferred_removals();
  for (const std::string& key : tail.applied_keys()) {
    ABSL_ASSIGN_OR_RETURN(*batch.add_changes(), store.ReadSubject(key));
  }
  return batch;
}

}  // namespace whorl::replication

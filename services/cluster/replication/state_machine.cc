#include "services/cluster/replication/state_machine.h"

#include <absl/status/status_macros.h>

#include <algorithm>

#include "services/cluster/replication/batches.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"

namespace whorl::replication {

ReplicationStateMachine::ReplicationStateMachine(std::string worker, uint32_t shard_index,
                                                 ReplicaStore& store, Environment& environment,
                                                 ReplicationLimits limits)
    : worker_(std::move(worker)),
      store_(store),
      environment_(environment),
      limits_(limits),
      placement_(store.state().placement()),
      last_primary_contact_(environment.Now()) {
  placement_.set_shard(shard_index);
  if (IsInSync() && placement_.primary() == worker_ && !store_.state().has_proposal()) {
    primary_.emplace(store_, environment_, hints_, limits_, /*restarted=*/true);
  }
}

bool ReplicationStateMachine::IsStoreUsable() const {
  return store_.health().ok() || absl::IsDataLoss(store_.health());
}

bool ReplicationStateMachine::IsInSync() const {
  const pb::Replica* listed_replica = FindReplica(placement_, worker_);
  return listed_replica != nullptr && store_.health().ok() &&
         CanServeReads(store_.state(), listed_replica->incarnation());
}

void ReplicationStateMachine::ApplyPlacement(const pb::Placement& placement) {
  if (placement.epoch() <= placement_.epoch()) return;
  // A store that cannot be written must still be deleted once the shard has left it. One that could
  // not even be read is kept unless the disk is full, because its own epoch may be newer.
  const bool is_obsolete = FindReplica(placement, worker_) == nullptr &&
                           placement.joining() != worker_ &&
                           (placement_.epoch() > 0 || absl::IsResourceExhausted(store_.health()));
  if (!IsStoreUsable() && !is_obsolete) return;
  primary_.reset();
  placement_ = placement;
  last_primary_contact_ = environment_.Now();

  // Errors of the store are reported by store_.health().
  if (IsInSync()) {
    pb::ReplicaState state = store_.state();
    *state.mutable_placement() = placement;
    state.clear_proposal();
    if (store_.Write({}, std::move(state)).ok() && placement.primary() == worker_) {
      primary_.emplace(store_, environment_, hints_, limits_, /*restarted=*/false);
    }
  } else if (placement.joining() == worker_ ||
             (store_.health().ok() && store_.state().incarnation() != 0)) {
    BeginIncarnation();
  } else if (!store_.health().ok() && !IsListed()) {
    // A corrupt replica that is still listed may be the only one, so its files are kept.
    store_.Reset({}).IgnoreError();
  }
}

void ReplicationStateMachine::BeginIncarnation() {
  pb::ReplicaState state;
  state.set_incarnation(environment_.GenerateRandomId());
  *state.mutable_placement() = placement_;
  state.set_retains_records(store_.health().ok() && store_.state().incarnation() != 0);
  (state.retains_records() ? store_.Write({}, state) : store_.Reset(state)).IgnoreError();
}

bool ReplicationStateMachine::HasUnneededRecords() const {
  if (!has_hints_ || store_.state().incarnation() == 0 || store_.state().loaded() ||
      placement_.joining() == worker_) {
    return false;
  }
  return hints_.target_workers.empty()
             ? !IsListed() && placement_.in_sync_size() >= hints_.replica_count
             : !std::ranges::contains(hints_.target_workers, worker_);
}

void ReplicationStateMachine::SetHints(const PlacementHints& hints) {
  if (hints == hints_) return;
  // A primary that was sending infrequent heartbeats gets the whole timeout to send the next one.
  if (hints.heartbeat_interval < hints_.heartbeat_interval) {
    last_primary_contact_ = environment_.Now();
  }
  hints_ = hints;
  has_hints_ = true;
}

void ReplicationStateMachine::SubmitWrite(PendingWrite write) {
  const absl::Status health = store_.health();
  if (primary_ && health.ok()) {
    primary_->SubmitWrite(std::move(write));
  } else {
    write.done(subjects::MakeErrorResult(base::ShardUnavailableError(
        "shard ", placement_.shard(),
        health.ok() ? " is changing its primary" : " cannot be written: ", health.message())));
  }
}

absl::Status ReplicationStateMachine::HandleAppend(const pb::ReplicateRequest::Append& append,
                                                   pb::ReplicateResponse& response) {
  if (!IsInSync()) return absl::OkStatus();
  const auto get_sequence = [&] { return store_.state().tail().sequence(); };
  if (append.sequence() > get_sequence() + 1) {
    store_.MarkCorrupt("it is behind the primary, as after a disk snapshot is restored");
    return absl::OkStatus();
  }
  if (append.batch().sequence() == get_sequence() + 1) {
    ABSL_RETURN_IF_ERROR(ApplyBatch(store_, append.batch()));
  } else if (get_sequence() == append.sequence() + 1) {
    ABSL_ASSIGN_OR_RETURN(*response.mutable_batch(), ReadLatestBatch(store_));
  }
  response.set_sequence(get_sequence());
  response.set_accepted(true);
  return absl::OkStatus();
}

absl::Status ReplicationStateMachine::HandleChunk(const pb::ReplicateRequest::Chunk& chunk,
                                                  pb::ReplicateResponse& response) {
  pb::ReplicaState state = store_.state();
  if (IsInSync() || !store_.health().ok() || state.incarnation() == 0 ||
      state.placement().epoch() != placement_.epoch() || chunk.index() > state.chunk_count() + 1 ||
      (chunk.index() > 0 && chunk.incarnation() != state.incarnation())) {
    return absl::OkStatus();
  }
  response.set_incarnation(state.incarnation());
  response.set_retains_records(state.retains_records());
  const bool is_next = chunk.index() == state.chunk_count() + 1;
  if (is_next && chunk.index() == 1 && state.retains_records() && !chunk.has_comparison()) {
    // A primary of release 0.1.0 sends every record, and assumes an empty replica.
    state.set_retains_records(false);
    ABSL_RETURN_IF_ERROR(store_.Reset(state));
  }
  if (is_next || (chunk.has_comparison() && chunk.index() == state.chunk_count())) {
    std::vector<pb::SubjectChange> deletions;
    if (chunk.has_comparison()) {
      ABSL_ASSIGN_OR_RETURN(deletions, CompareRecords(store_, chunk.comparison(),
                                                      limits_.max_chunk_subjects, response));
    }
    state.set_chunk_count(chunk.index());
    state.set_loaded(chunk.has_tail());
    *state.mutable_tail() = chunk.tail();
    std::vector<const pb::SubjectChange*> changes;
    changes.reserve(deletions.size() + chunk.changes_size());
    for (const pb::SubjectChange& change : deletions) changes.push_back(&change);
    for (const pb::SubjectChange& change : chunk.changes()) changes.push_back(&change);
    ABSL_RETURN_IF_ERROR(store_.Write(changes, std::move(state)));
  }
  response.set_accepted(true);
  return absl::OkStatus();
}

absl::StatusOr<pb::ReplicateResponse> ReplicationStateMachine::HandleRequest(
    const pb::ReplicateRequest& request) {
  ApplyPlacement(request.placement());
  if (!IsStoreUsable()) return store_.health();
  pb::ReplicateResponse response;
  *response.mutable_placement() = placement_;
  if (request.placement().epoch() != placement_.epoch()) return response;
  ABSL_RETURN_IF_ERROR(request.has_chunk() ? HandleChunk(request.chunk(), response)
                                           : HandleAppend(request.append(), response));
  last_primary_contact_ = environment_.Now();
  return response;
}

void ReplicationStateMachine::OnResponse(uint64_t message_id,
                                         const absl::StatusOr<pb::ReplicateResponse>& response) {
  if (response.ok()) ApplyPlacement(response->placement());
  if (primary_ && store_.health().ok()) primary_->OnResponse(message_id, response);
}

void ReplicationStateMachine::OnCompareAndSwapDone(const absl::StatusOr<pb::Placement>& current) {
  compare_and_swap_pending_ = false;
  if (current.ok()) ApplyPlacement(*current);
  if (store_.state().has_proposal())
    next_compare_and_swap_time_ = environment_.Now() + kRetryBackoff;
}

void ReplicationStateMachine::PlaceNewShard() {
  pb::ReplicaState state;
  state.set_incarnation(environment_.GenerateRandomId());
  state.set_loaded(true);
  state.mutable_tail()->set_sequence(hints_.initial_sequence);
  *state.mutable_placement() = placement_;
  pb::Placement& initial = *state.mutable_proposal();
  initial.set_shard(placement_.shard());
  initial.set_epoch(1);
  initial.set_primary(worker_);
  pb::Replica& replica = *initial.add_in_sync();
  replica.set_worker(worker_);
  replica.set_incarnation(state.incarnation());
  store_.Reset(std::move(state)).IgnoreError();
}

// The proposal is on disk before it is sent. Until its outcome is too, this replica neither
// commits nor confirms anything, even after a restart.
void ReplicationStateMachine::ProposePlacement(const pb::Placement& next) {
  primary_.reset();
  pb::ReplicaState state = store_.state();
  *state.mutable_proposal() = next;
  store_.Write({}, std::move(state)).IgnoreError();
}

void ReplicationStateMachine::Advance() {
  if (primary_ && !(store_.health().ok() && primary_->Advance().ok())) {
    primary_.reset();
  }
  if (HasUnneededRecords() && store_.health().ok()) store_.Reset({}).IgnoreError();
  if (!store_.health().ok() || !hints_.metadata_store_reachable) return;

  const absl::Time now = environment_.Now();
  if (primary_) {
    if (const auto next = primary_->ComputeNextPlacement()) ProposePlacement(*next);
  } else if (store_.state().has_proposal()) {
    // Sent below.
  } else if (placement_.epoch() == 0) {
    if (!hints_.target_workers.empty() && hints_.target_workers.front() == worker_) PlaceNewShard();
  } else if (IsInSync() &&
             IsUnresponsive(hints_, placement_.primary(), now - last_primary_contact_)) {
    // The old primary stays listed until it fails to answer the new one.
    pb::Placement next = placement_;
    next.set_epoch(placement_.epoch() + 1);
    next.set_primary(worker_);
    next.clear_joining();
    ProposePlacement(next);
  }

  if (store_.health().ok() && store_.state().has_proposal() && !compare_and_swap_pending_ &&
      now >= next_compare_and_swap_time_) {
    compare_and_swap_pending_ = true;
    environment_.CompareAndSwap(store_.state().placement(), store_.state().proposal());
  }
}

}  // namespace whorl::replication

#include "services/cluster/replication/primary.h"

#include <absl/container/flat_hash_set.h>
#include <absl/status/status_macros.h>

#include <algorithm>

#include "services/cluster/replication/batches.h"
#include "services/cluster/replication/replica_state.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"

namespace whorl::replication {
namespace {

// Workers that briefly disagree about the plan must not hand the role back and forth continuously.
constexpr absl::Duration kMinPrimaryTerm = absl::Milliseconds(300);

void RemoveReplica(pb::Placement& placement, const std::string& worker) {
  auto& replicas = *placement.mutable_in_sync();
  const auto entry = std::ranges::find(replicas, worker, &pb::Replica::worker);
  if (entry != replicas.end()) replicas.erase(entry);
}

}  // namespace

Primary::Primary(ReplicaStore& store, Environment& environment, const PlacementHints& hints,
                 const ReplicationLimits& limits, bool restarted)
    : store_(store),
      environment_(environment),
      hints_(hints),
      limits_(limits),
      placement_(store.state().placement()),
      start_time_(environment.Now()) {
  for (const pb::Replica& replica : placement_.in_sync()) {
    if (replica.worker() != placement_.primary()) peers_[replica.worker()];
  }
  if (!placement_.joining().empty() && !restarted) transfer_.emplace(limits.max_chunk_subjects);
}

Primary::~Primary() {
  const pb::OperationResult retry = subjects::MakeErrorResult(
      base::ShardUnavailableError("shard ", placement_.shard(), " is changing its placement"));
  for (const auto& [done, result] : uncommitted_) done(retry);
  for (const PendingWrite& write : queue_) write.done(retry);
}

void Primary::SubmitWrite(PendingWrite write) {
  if (placement_.in_sync_size() < hints_.GetMinReplicaCount()) {
    write.done(subjects::MakeErrorResult(base::ShardUnavailableError(
        "shard ", placement_.shard(), " rejects writes until a second worker has a replica")));
  } else if (placement_.seal_version() != 0 && !write.operation.has_barrier()) {
    write.done(subjects::MakeErrorResult(base::ShardUnavailableError(
        "shard ", placement_.shard(), " is being replaced by a resize")));
  } else if (std::ssize(queue_) >= limits_.max_queued_writes) {
    write.done(subjects::MakeErrorResult(base::MakeError(
        v1::ERROR_REASON_OVERLOADED, "the write queue of shard ", placement_.shard(),
        " is at its limit of ", limits_.max_queued_writes, ": retry with backoff")));
  } else {
    queue_.push_back(std::move(write));
  }
}

bool Primary::IsCaughtUp(const Peer& peer) const {
  return peer.sequence == sequence() && peer.round_acknowledged == round_;
}

bool Primary::AllPeersCaughtUp() const {
  return std::ranges::all_of(peers_, [&](const auto& entry) { return IsCaughtUp(entry.second); });
}

absl::Status Primary::StoreBatch(pb::Batch batch) {
  if (transfer_) {
    for (const auto* changes : {&store_.state().tail().deferred_removals(), &batch.changes()}) {
      for (const pb::SubjectChange& change : *changes)
        transfer_->OnKeyChanged(shard::MakeSubjectKey(change.record()));
    }
  }
  // The primary persists the batch before sending it, so that it never reuses a sequence number.
  ABSL_RETURN_IF_ERROR(ApplyBatch(store_, batch));
  if (!peers_.empty()) latest_batch_ = std::move(batch);
  return absl::OkStatus();
}

absl::Status Primary::BeginBatch() {
  pb::Batch batch;
  batch.set_sequence(sequence() + 1);
  absl::flat_hash_set<std::string> changed_keys;
  std::vector<PendingWrite> deferred_writes;
  absl::Status status;
  for (size_t bytes = 0; !queue_.empty() && bytes < limits_.max_batch_bytes;) {
    std::string key = shard::MakeSubjectKey(queue_.front().operation.key());
    absl::StatusOr<pb::SubjectRecord> record = store_.ReadRecord(key);
    status = record.status();
    if (!status.ok()) break;
    PendingWrite write = std::move(queue_.front());
    queue_.pop_front();
    if (changed_keys.contains(key)) {
      deferred_writes.push_back(std::move(write));
      continue;
    }
    const bool keeps_sequence = write.operation.has_migrate();
    subjects::Transition transition =
        subjects::ApplyOperation(*std::move(record), std::move(write.operation));
    transition.result.set_sequence(transition.change ? batch.sequence() : sequence());
    transition.result.set_seal_version(placement_.seal_version());
    if (batch_traceparent_.empty()) batch_traceparent_ = std::move(write.traceparent);
    uncommitted_.emplace_back(std::move(write.done), std::move(transition.result));
    if (!transition.change) continue;
    if (!keeps_sequence) transition.change->mutable_record()->set_sequence(batch.sequence());
    bytes += transition.change->ByteSizeLong();
    *batch.add_changes() = *std::move(transition.change);
    changed_keys.insert(std::move(key));
  }
  queue_.insert(queue_.begin(), std::move_iterator(deferred_writes.begin()),
                std::move_iterator(deferred_writes.end()));
  ABSL_RETURN_IF_ERROR(status);
  ++round_;
  return batch.changes().empty() ? absl::OkStatus() : StoreBatch(std::move(batch));
}

void Primary::DropExpiredWrites() {
  const absl::Time now = environment_.Now();
  std::erase_if(queue_, [&](const PendingWrite& write) {
    if (write.deadline > now) return false;
    write.done(subjects::MakeErrorResult(base::ShardUnavailableError(
        "shard ", placement_.shard(), " is waiting for one of its replicas")));
    return true;
  });
}

absl::Status Primary::Advance() {
  DropExpiredWrites();
  while (AllPeersCaughtUp()) {
    latest_batch_.reset();
    const bool writes_blocked = transfer_ && transfer_->BlocksWrites();
    if (!store_.state().tail().deferred_removals().empty()) {
      if (writes_blocked) break;
      // An empty batch informs every replica that the removals are committed.
      pb::Batch empty;
      empty.set_sequence(sequence() + 1);
      ABSL_RETURN_IF_ERROR(StoreBatch(std::move(empty)));
      continue;
    }
    for (auto& [done, result] : std::exchange(uncommitted_, {})) done(std::move(result));
    batch_traceparent_.clear();
    if (writes_blocked || queue_.empty()) break;
    ABSL_RETURN_IF_ERROR(BeginBatch());
  }
  ABSL_RETURN_IF_ERROR(SendAppends());
  return SendChunk();
}

pb::ReplicateRequest Primary::MakeRequest(const std::string& worker) const {
  pb::ReplicateRequest request;
  request.set_worker(worker);
  *request.mutable_placement() = placement_;
  return request;
}

absl::Status Primary::SendAppends() {
  const absl::Time now = environment_.Now();
  for (auto& [worker, peer] : peers_) {
    const bool needs_append = !IsCaughtUp(peer) && peer.sequence <= sequence();
    if (!peer.connection.IsReadyToSend(now) ||
        !(needs_append || peer.connection.IsHeartbeatDue(now, hints_.heartbeat_interval)))
      continue;
    pb::ReplicateRequest request = MakeRequest(worker);
    request.mutable_append()->set_sequence(sequence());
    if (peer.sequence && *peer.sequence + 1 == sequence()) {
      if (!latest_batch_) {
        ABSL_ASSIGN_OR_RETURN(latest_batch_, ReadLatestBatch(store_));
      }
      *request.mutable_append()->mutable_batch() = latest_batch_.value_or(pb::Batch());
    }
    peer.round_sent = round_;
    peer.connection.Send(environment_, std::move(request), batch_traceparent_);
  }
  return absl::OkStatus();
}

absl::Status Primary::SendChunk() {
  if (!transfer_ || transfer_->is_complete() ||
      !transfer_connection_.IsReadyToSend(environment_.Now())) {
    return absl::OkStatus();
  }
  pb::ReplicateRequest request = MakeRequest(placement_.joining());
  ABSL_ASSIGN_OR_RETURN(*request.mutable_chunk(), transfer_->GetCurrentChunk(store_));
  transfer_connection_.Send(environment_, std::move(request));
  return absl::OkStatus();
}

void Primary::OnResponse(uint64_t message_id,
                         const absl::StatusOr<pb::ReplicateResponse>& response) {
  const bool accepted = response.ok() && response->accepted();
  if (transfer_ && transfer_connection_.IsWaitingFor(message_id)) {
    transfer_connection_.OnResponse(accepted, environment_.Now());
    if (accepted) transfer_->OnAcknowledged(*response);
    return;
  }
  for (auto& [worker, peer] : peers_) {
    if (!peer.connection.IsWaitingFor(message_id)) continue;
    peer.connection.OnResponse(accepted, environment_.Now());
    if (response.ok()) peer.has_wrong_incarnation = !accepted;
    if (!accepted) return;
    peer.sequence = response->sequence();
    peer.round_acknowledged = peer.round_sent;
    if (response->sequence() > sequence() + 1) {
      store_.MarkCorrupt("it is behind the other replicas, as after a disk snapshot is restored");
    } else if (response->batch().sequence() == sequence() + 1 &&
               !(transfer_ && transfer_->has_final_chunk())) {
      StoreBatch(response->batch()).IgnoreError();  // Reported by store_.health().
    }
  }
}

bool Primary::IsFailed(const std::string& worker) const {
  const auto peer = peers_.find(worker);
  return peer != peers_.end() &&
         (peer->second.has_wrong_incarnation ||
          IsUnresponsive(hints_, worker,
                         peer->second.connection.GetTimeSinceUnacknowledged(environment_.Now())));
}

bool Primary::RemoveFailedReplicas(pb::Placement& next) const {
  const int initial_count = next.in_sync_size();
  for (const auto& [worker, peer] : peers_) {
    if (next.in_sync_size() > hints_.GetMinReplicaCount() && worker != placement_.joining() &&
        IsFailed(worker)) {
      RemoveReplica(next, worker);
    }
  }
  return next.in_sync_size() < initial_count;
}

bool Primary::PlanRebalance(pb::Placement& next) const {
  const std::vector<std::string>& targets = hints_.target_workers;
  for (const std::string& target : targets) {
    const auto peer = peers_.find(target);
    // A worker that is still loading its old replica cannot receive a transfer.
    const bool lacks_replica = peer == peers_.end() ? target != placement_.primary() &&
                                                          !hints_.failed_workers.contains(target)
                                                    : peer->second.has_wrong_incarnation;
    if (lacks_replica && !hints_.lease_expired_workers.contains(target)) {
      next.set_joining(target);
      return true;
    }
  }
  const absl::Time now = environment_.Now();
  const bool all_peers_healthy = std::ranges::all_of(peers_, [&](const auto& entry) {
    return entry.second.sequence &&
           entry.second.connection.GetTimeSinceUnacknowledged(now) < kHeartbeatInterval &&
           !entry.second.has_wrong_incarnation &&
           !hints_.lease_expired_workers.contains(entry.first);
  });
  if (targets.empty() || !all_peers_healthy) return false;
  if (peers_.contains(targets.front()) && now - start_time_ >= kMinPrimaryTerm) {
    next.set_primary(targets.front());
  }
  for (const pb::Replica& replica : placement_.in_sync()) {
    if (next.in_sync_size() > hints_.replica_count && replica.worker() != next.primary() &&
        !std::ranges::contains(targets, replica.worker())) {
      RemoveReplica(next, replica.worker());
    }
  }
  return next.primary() != placement_.primary() || next.in_sync_size() < placement_.in_sync_size();
}

std::optional<pb::Placement> Primary::ComputeNextPlacement() const {
  pb::Placement next = placement_;
  next.set_epoch(placement_.epoch() + 1);
  next.clear_joining();
  const std::string& joining = placement_.joining();
  if (transfer_ && transfer_->is_complete()) {
    RemoveReplica(next, joining);
    pb::Replica& replica = *next.add_in_sync();
    replica.set_worker(joining);
    replica.set_incarnation(transfer_->incarnation());
    RemoveFailedReplicas(next);
    return next;
  }
  if (RemoveFailedReplicas(next)) return next;
  // A configuration that precedes the seal must not remove it.
  if (hints_.seal_version != placement_.seal_version() &&
      hints_.config_version > placement_.seal_version()) {
    next.set_seal_version(hints_.seal_version);
    return next;
  }
  if (joining.empty()) return PlanRebalance(next) ? std::optional(next) : std::nullopt;

  const bool is_not_target =
      !hints_.target_workers.empty() && !std::ranges::contains(hints_.target_workers, joining);
  if (!transfer_ || is_not_target ||
      IsUnresponsive(hints_, joining,
                     transfer_connection_.GetTimeSinceUnacknowledged(environment_.Now()))) {
    return next;
  }
  return std::nullopt;
}

}  // namespace whorl::replication

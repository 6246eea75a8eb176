#include "services/cluster/subjects/batch_deduplication.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

#include "services/cluster/subjects/deduplication_protocol.h"
#include "services/common/base/errors.h"
#include "services/common/base/random_id.h"

namespace whorl::subjects {
namespace {

// One execution of DeduplicateBatch.
class BatchExecution {
 public:
  explicit BatchExecution(DeduplicationBatchIo& io) : io_(io) {}

  std::vector<std::optional<DeduplicationOutcome>> Run(std::vector<pb::Operation> operations) && {
    std::vector<size_t> unresolved_indexes = WritePendingRecords(std::move(operations));
    SearchPendingRecords(unresolved_indexes);
    while (!unresolved_indexes.empty()) ResolveUnblocked(unresolved_indexes);
    if (!cleanup_operations_.empty()) io_.WriteAborts(std::move(cleanup_operations_));
    return std::move(outcomes_);
  }

 private:
  // What a match with an enrollment means for the later enrollments of the batch.
  enum class State : uint8_t {
    kPending,    // They are blocked until its commit or abort.
    kEnrolled,   // They are duplicates.
    kRejected,   // Nothing.
    kUndecided,  // They are undecided too, because it may be enrolled later.
  };

  struct Member {
    pb::SubjectKey key;
    pb::Enrollment enrollment;
    uint64_t pending_sequence = 0;
    State state = State::kUndecided;
    absl::StatusOr<DeduplicationBatchIo::SearchResult> search = absl::UnknownError("not searched");
  };

  // Returns the indexes of the enrollments to search with.
  std::vector<size_t> WritePendingRecords(std::vector<pb::Operation> operations) {
    for (pb::Operation& operation : operations) {
      pb::Enrollment& enrollment = *operation.mutable_enroll()->mutable_enrollment();
      enrollment.set_token(base::GenerateRandomId());
      indexes_by_token_[enrollment.token()] = members_.size();
      members_.push_back({.key = operation.key(), .enrollment = enrollment});
    }
    outcomes_.resize(members_.size());
    std::vector<pb::OperationResult> results = io_.WritePending(std::move(operations));
    std::vector<size_t> pending_indexes;
    // No search can find an enrollment whose write failed, so the later ones must not precede it.
    bool has_failure = false;
    for (size_t i = 0; i < members_.size(); ++i) {
      const absl::Status status = base::FromErrorProto(results[i].error());
      has_failure |= !status.ok() && !absl::IsAlreadyExists(status);
      if (has_failure) {
        ScheduleCleanup(members_[i]);
      } else if (results[i].pending()) {
        members_[i].state = State::kPending;
        members_[i].pending_sequence = results[i].sequence();
        pending_indexes.push_back(i);
      } else {
        outcomes_[i] = {.result = std::move(results[i])};
      }
    }
    return pending_indexes;
  }

  void SearchPendingRecords(std::span<const size_t> pending_indexes) {
    auto results = io_.Search(pending_indexes);
    for (size_t n = 0; n < pending_indexes.size(); ++n) {
      members_[pending_indexes[n]].search = std::move(results[n]);
    }
  }

  // Returns the matches that the enrollment would have found after the earlier ones had ended and
  // before the later ones began. Returns nothing while one of those is unknown.
  std::optional<std::vector<pb::Hit>> GetSerialMatches(size_t member_index) const {
    std::vector<pb::Hit> matches;
    for (const pb::Hit& hit : members_[member_index].search->matches) {
      const auto entry = indexes_by_token_.find(hit.token());
      if (entry == indexes_by_token_.end()) {
        matches.push_back(hit);
        continue;
      }
      const Member& other = members_[entry->second];
      if (entry->second > member_index || other.state == State::kRejected) continue;
      if (other.state == State::kPending) return std::nullopt;
      pb::Hit& match = matches.emplace_back(hit);
      if (other.state == State::kEnrolled) {
        match.clear_token();
        *match.mutable_candidate()->mutable_attributes() = other.enrollment.attributes();
      }
    }
    return matches;
  }

  // Sets the state and outcome of an enrollment that must abort, and leaves one that may commit
  // pending. Returns false if the enrollment is blocked.
  bool DecideResolution(size_t member_index) {
    Member& member = members_[member_index];
    if (!member.search.ok()) {
      member.state = State::kUndecided;
      return true;
    }
    std::optional<std::vector<pb::Hit>> matches = GetSerialMatches(member_index);
    if (!matches) return false;
    const ConflictResolution resolution = ResolveConflict(member.enrollment.token(), *matches);
    if (resolution == ConflictResolution::kAbortDuplicate) {
      member.state = State::kRejected;
      outcomes_[member_index] = {.matches = *std::move(matches)};
    } else if (resolution != ConflictResolution::kCommit) {
      member.state = State::kUndecided;
    } else if (!member.search->non_match_status.ok()) {
      member.state = State::kRejected;
      outcomes_[member_index] = {.result = MakeErrorResult(member.search->non_match_status)};
    }
    return true;
  }

  // Commits or aborts, in one write, each enrollment that is not blocked, and removes it from
  // `unresolved_indexes`. The first is never blocked.
  void ResolveUnblocked(std::vector<size_t>& unresolved_indexes) {
    std::vector<size_t> resolved_indexes;
    std::vector<pb::Operation> operations;
    for (const size_t i : std::exchange(unresolved_indexes, {})) {
      if (!DecideResolution(i)) {
        unresolved_indexes.push_back(i);
        continue;
      }
      const Member& member = members_[i];
      resolved_indexes.push_back(i);
      operations.push_back(MakeResolveOperation(member.key, member.enrollment,
                                                member.pending_sequence,
                                                /*commit=*/member.state == State::kPending));
    }
    std::vector<pb::OperationResult> results = io_.WriteResolutions(std::move(operations));
    for (size_t n = 0; n < resolved_indexes.size(); ++n) {
      Member& member = members_[resolved_indexes[n]];
      pb::OperationResult& result = results[n];
      if (result.token_expired()) {
        if (member.state == State::kPending) member.state = State::kUndecided;
        continue;
      }
      // A commit may have taken effect despite its error.
      member.state = result.has_error() ? State::kUndecided : State::kEnrolled;
      if (result.has_error()) ScheduleCleanup(member);
      outcomes_[resolved_indexes[n]] = {.result = std::move(result)};
    }
  }

  void ScheduleCleanup(const Member& member) {
    cleanup_operations_.push_back(MakeAbortOperation(
        member.key.gallery_id(), member.key.subject_id(), member.enrollment.token()));
  }

  DeduplicationBatchIo& io_;
  std::vector<Member> members_;
  std::vector<std::optional<DeduplicationOutcome>> outcomes_;  // Parallel to `members_`.
  absl::flat_hash_map<uint64_t, size_t> indexes_by_token_;
  std::vector<pb::Operation> cleanup_operations_;
};

}  // namespace

std::vector<std::optional<DeduplicationOutcome>> DeduplicateBatch(
    std::vector<pb::Operation> enroll_operations, DeduplicationBatchIo& io) {
  return BatchExecution(io).Run(std::move(enroll_operations));
}

}  // namespace whorl::subjects

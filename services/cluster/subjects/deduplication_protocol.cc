#include "services/cluster/subjects/deduplication_protocol.h"

#include <algorithm>
#include <ranges>
#include <utility>

// GCC 16 misreports the allocation functions of std::generator once it has inlined one of them.
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

namespace whorl::subjects {
namespace {

// A conflicting enrollment that takes this much longer than four searches has probably lost its
// node.
constexpr absl::Duration kConflictTimeout = absl::Seconds(3);
constexpr absl::Duration kMaxPollInterval = absl::Milliseconds(50);

}  // namespace

ConflictResolution ResolveConflict(uint64_t own_token, std::span<const pb::Hit> matches) {
  if (matches.empty()) return ConflictResolution::kCommit;
  const uint64_t min_token = std::ranges::min_element(matches, {}, &pb::Hit::token)->token();
  if (min_token == 0) return ConflictResolution::kAbortDuplicate;
  return min_token <= own_token ? ConflictResolution::kAbortAndRetry : ConflictResolution::kWait;
}

pb::Operation MakeAbortOperation(uint64_t gallery_id, std::string_view subject_id, uint64_t token) {
  pb::Operation operation;
  *operation.mutable_key() = MakeSubjectKeyProto(gallery_id, subject_id);
  operation.mutable_resolve_pending()->set_token(token);
  return operation;
}

pb::Operation MakeResolveOperation(const pb::SubjectKey& key, const pb::Enrollment& enrollment,
                                   uint64_t pending_sequence, bool commit) {
  pb::Operation operation =
      MakeAbortOperation(key.gallery_id(), key.subject_id(), enrollment.token());
  pb::Operation::ResolvePending& resolve_pending = *operation.mutable_resolve_pending();
  resolve_pending.set_commit(commit);
  resolve_pending.set_request_id_digest(enrollment.request().id_digest());
  resolve_pending.set_sequence(pending_sequence);
  return operation;
}

DeduplicationProtocol::DeduplicationProtocol(pb::Operation enroll_operation,
                                             std::function<absl::Time()> get_time,
                                             std::function<uint64_t()> generate_token)
    : enroll_operation_(std::move(enroll_operation)),
      get_time_(std::move(get_time)),
      generate_token_(std::move(generate_token)),
      actions_(RunAttempts()) {}

std::optional<DeduplicationProtocol::Action> DeduplicationProtocol::GetNextAction() {
  if (current_action_) {
    ++*current_action_;
  } else {
    current_action_.emplace(actions_.begin());
  }
  if (*current_action_ == actions_.end()) return std::nullopt;
  return **current_action_;
}

pb::Operation DeduplicationProtocol::MakeAbortOperation() const {
  const pb::SubjectKey& key = enroll_operation_.key();
  return subjects::MakeAbortOperation(key.gallery_id(), key.subject_id(), token());
}

DeduplicationProtocol::Actions DeduplicationProtocol::RunAttempts() {
  pb::Enrollment& enrollment = *enroll_operation_.mutable_enroll()->mutable_enrollment();
  pb::OperationResult write_result;
  while (true) {
    enrollment.set_token(generate_token_());
    co_yield Write{enroll_operation_, write_result};
    if (!write_result.pending()) break;  // This is a retry of a request that was accepted.

    ConflictResolution resolution = ConflictResolution::kWait;
    co_yield std::ranges::elements_of(SearchUntilResolved(resolution));
    const pb::Operation resolve_operation =
        MakeResolveOperation(enroll_operation_.key(), enrollment, write_result.sequence(),
                             /*commit=*/resolution == ConflictResolution::kCommit);
    co_yield Write{resolve_operation, write_result};
    if (!write_result.token_expired()) break;
    if (resolution == ConflictResolution::kAbortDuplicate) co_return;

    co_yield std::ranges::elements_of(WaitForConflictingEnrollments());
    // A concurrent retry of this request may have replaced the token, and needs time to finish.
    if (resolution == ConflictResolution::kCommit) {
      co_yield Sleep{(search_duration_ + absl::Milliseconds(5)) * (1 + token() % 4)};
    }
  }
  result_ = std::move(write_result);
}

DeduplicationProtocol::Actions DeduplicationProtocol::SearchUntilResolved(
    ConflictResolution& resolution) {
  while (true) {
    const absl::Time start_time = get_time_();
    co_yield Search{matches_};
    search_duration_ = get_time_() - start_time;
    resolution = ResolveConflict(token(), matches_);
    if (resolution != ConflictResolution::kWait) co_return;
    co_yield std::ranges::elements_of(WaitForConflictingEnrollments());
  }
}

DeduplicationProtocol::Actions DeduplicationProtocol::WaitForConflictingEnrollments() {
  const absl::Time deadline = get_time_() + kConflictTimeout + 4 * search_duration_;
  for (const pb::Hit& conflict : matches_) {
    const std::string& subject_id = conflict.candidate().subject_id();
    for (absl::Duration interval = absl::Milliseconds(1);;
         interval = std::min(2 * interval, kMaxPollInterval)) {
      uint64_t pending_token = 0;
      co_yield ReadPendingToken{subject_id, pending_token};
      if (pending_token != conflict.token()) break;
      if (get_time_() >= deadline) {
        const pb::Operation abort_operation = subjects::MakeAbortOperation(
            enroll_operation_.key().gallery_id(), subject_id, pending_token);
        pb::OperationResult abort_result;
        co_yield Write{abort_operation, abort_result};
      }
      co_yield Sleep{interval};
    }
  }
}

}  // namespace whorl::subjects

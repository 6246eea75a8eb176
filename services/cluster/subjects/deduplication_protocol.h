#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <generator>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "services/cluster/subjects/subject_state_machine.h"

namespace whorl::subjects {

// What a pending enrollment does after a search that began once its record was committed.
enum class ConflictResolution : uint8_t {
  kCommit,          // No other subject matches.
  kAbortDuplicate,  // An enrolled subject matches.
  kAbortAndRetry,   // A pending enrollment with a lower token matches, and has priority.
  kWait,  // The conflicting enrollments must abort, unless they searched before this one was
          // pending.
};

// `matches` are the search's hits, whose token is 0 unless they are pending.
ConflictResolution ResolveConflict(uint64_t own_token, std::span<const pb::Hit> matches);

// Enrolls one subject unless it matches another, even one that is being enrolled concurrently
// through another node; see docs/cluster.md. It does no I/O: a driver performs each action that
// GetNextAction returns, and stores its result in the action. Not thread-safe.
class DeduplicationProtocol {
 public:
  // Commits `operation`.
  struct Write {
    const pb::Operation& operation;
    pb::OperationResult& result;
  };
  // Searches all shards for the enrollment's fingers, including pending records, and excluding the
  // enrolled subject itself.
  struct Search {
    std::vector<pb::Hit>& matches;
  };
  // Reads the token of a subject's pending enrollment, which is 0 if there is none.
  struct ReadPendingToken {
    const std::string& subject_id;
    uint64_t& token;
  };
  struct Sleep {
    absl::Duration duration;
  };
  using Action = std::variant<Write, Search, ReadPendingToken, Sleep>;

  // `enroll_operation` is an Enroll operation. `generate_token` returns random values other than 0.
  DeduplicationProtocol(pb::Operation enroll_operation, std::function<absl::Time()> get_time,
                        std::function<uint64_t()> generate_token);
  DeduplicationProtocol(const DeduplicationProtocol&) = delete;

  // Returns the next action, which is valid until the next call, or nothing when the protocol is
  // complete. If an action fails, the driver must stop, and should write MakeAbortOperation().
  std::optional<Action> GetNextAction();

  // Returns the operation that removes this enrollment's pending record, if it still exists.
  pb::Operation MakeAbortOperation() const;

  // Once complete: the result of the committed enrollment, or nothing for a duplicate.
  const std::optional<pb::OperationResult>& result() const { return result_; }
  // The hits of the latest search.
  const std::vector<pb::Hit>& matches() const { return matches_; }
  // The token of the current attempt.
  uint64_t token() const { return enroll_operation_.enroll().enrollment().token(); }

 private:
  using Actions = std::generator<Action>;

  Actions RunAttempts();
  Actions SearchUntilResolved(ConflictResolution& resolution);
  Actions WaitForConflictingEnrollments();

  pb::Operation enroll_operation_;
  const std::function<absl::Time()> get_time_;
  const std::function<uint64_t()> generate_token_;
  std::vector<pb::Hit> matches_;
  absl::Duration search_duration_;
  std::optional<pb::OperationResult> result_;
  Actions actions_;
  std::optional<std::ranges::iterator_t<Actions>> current_action_;
};

// Returns the operation that removes a subject's pending enrollment if it has `token`. This is safe
// at any time: if the enrolling node is alive, it starts a new attempt.
pb::Operation MakeAbortOperation(uint64_t gallery_id, std::string_view subject_id, uint64_t token);

// Returns the operation that commits or aborts the pending `enrollment` of the subject `key`.
// `pending_sequence` is from the result of the write that made it pending.
pb::Operation MakeResolveOperation(const pb::SubjectKey& key, const pb::Enrollment& enrollment,
                                   uint64_t pending_sequence, bool commit);

}  // namespace whorl::subjects

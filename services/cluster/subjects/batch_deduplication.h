#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <vector>

#include "services/cluster/subjects/subject_state_machine.h"

namespace whorl::subjects {

// The I/O of DeduplicateBatch.
class DeduplicationBatchIo {
 public:
  struct SearchResult {
    // The hits that reach the match threshold, best first.
    std::vector<pb::Hit> matches;
    // The enrollment's error if none of `matches` blocks it, such as INCONCLUSIVE_PROBE; else OK.
    absl::Status non_match_status;
  };

  virtual ~DeduplicationBatchIo() = default;

  // Sends each of `operations` once, and returns one result for each. A retry could wait for a
  // subject that another batch has made pending, while that batch waits for this one.
  virtual std::vector<pb::OperationResult> WritePending(std::vector<pb::Operation> operations) = 0;
  // Runs DeduplicationProtocol::Search for the enrollment at each of `enrollment_indexes`, which
  // ascend and are all of the batch's pending enrollments. Returns one result for each.
  virtual std::vector<absl::StatusOr<SearchResult>> Search(
      std::span<const size_t> enrollment_indexes) = 0;
  // Commits `operations`, with retries, and returns one result for each.
  virtual std::vector<pb::OperationResult> WriteResolutions(
      std::vector<pb::Operation> operations) = 0;
  // Tries to commit the abort `operations`, even if the request has been cancelled.
  virtual void WriteAborts(std::vector<pb::Operation> operations) = 0;
};

// How one enrollment ended.
struct DeduplicationOutcome {
  // The result of the enrollment, which may be an error; nothing for a duplicate.
  std::optional<pb::OperationResult> result;
  // For a duplicate, its matches. Those whose token is 0 are enrolled, and there is at least one.
  std::vector<pb::Hit> matches;
};

// Deduplicates `enroll_operations`, which must create distinct subjects in one gallery, with the
// outcomes of running DeduplicationProtocol on each in order. All share their writes, and their
// searches are concurrent; see docs/cluster.md. It never waits for an enrollment outside the batch.
//
// Returns one element per operation. An empty one means that nothing is stored for it, because of
// a concurrent enrollment or a fault: run the first of those with DeduplicationProtocol, and then
// the others again in order.
std::vector<std::optional<DeduplicationOutcome>> DeduplicateBatch(
    std::vector<pb::Operation> enroll_operations, DeduplicationBatchIo& io);

}  // namespace whorl::subjects

#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string_view>

#include "storage/shard/subject_key.h"
#include "whorl/internal/v1/worker.pb.h"

namespace whorl::subjects {

inline constexpr int kMaxEncounters = 100;
inline constexpr int kMaxAttributes = 32;

// The effect of one operation on one subject.
struct Transition {
  pb::OperationResult result;
  std::optional<pb::SubjectChange> change;  // Empty if the record is unchanged.
};

// Returns the result of `operation` on `record`, and the change to store. A rejected operation has
// an error in its result. Pure function: only the primary calls it, and replicates the change.
Transition ApplyOperation(pb::SubjectRecord record, pb::Operation operation);

pb::SubjectKey MakeSubjectKeyProto(uint64_t gallery_id, std::string_view subject_id);

// Returns a result whose error is `status`, which must not be OK.
pb::OperationResult MakeErrorResult(const absl::Status& status);

// Returns whether the subject had an encounter `encounter_id` that was erased, as far as the
// request history in `record` shows.
bool IsEncounterErased(const pb::SubjectRecord& record, std::string_view encounter_id);

absl::Status SubjectNotFoundError(std::string_view subject_id);

}  // namespace whorl::subjects

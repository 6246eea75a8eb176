#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "services/cluster/subjects/subject_state_machine.h"

// The queries and edits of a subject's record that several operations share.
namespace whorl::subjects {

// Returns a transition that changes nothing, and whose error is `status`.
Transition RejectOperation(const absl::Status& status);
Transition MakeTransition(pb::SubjectRecord record, pb::OperationResult result,
                          bool removes_encounter);

// Returns the retryable error for a subject that has a pending enrollment.
absl::Status PendingEnrollmentError();

// Returns null if `record` has no request with `id_digest`.
const pb::RequestRecord* FindRequest(const pb::SubjectRecord& record, std::string_view id_digest);
// Drops the oldest request if `record` has the maximum number.
void AppendRequestRecord(pb::SubjectRecord& record, pb::RequestRecord request);

bool HasUid(const pb::SubjectRecord& record, uint64_t uid);
bool HasEncounter(const pb::SubjectRecord& record, std::string_view encounter_id);

// Replaces the encounters that satisfy `should_erase` by tombstones, reverts their
// `overwritten_attributes`, and returns their number.
int EraseEncounters(pb::SubjectRecord& record, int64_t time_us,
                    absl::FunctionRef<bool(const pb::EncounterRecord&)> should_erase);

// Sets the attribute `name`, or removes it if `value` is null, so that no erasure of an encounter
// reverts it. Returns whether its value changed.
bool AssignAttribute(pb::SubjectRecord& record, const std::string& name, const std::string* value);
// Sets `attribute_time_us` to `time_us`, or to a later time if that would not increase it.
void AdvanceAttributeTime(pb::SubjectRecord& record, int64_t time_us);
// Removes the attributes of an erased subject, and the digests that are derived from them.
void ClearAttributes(pb::SubjectRecord& record);

}  // namespace whorl::subjects

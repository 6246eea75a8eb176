#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "services/api/incoming_call.h"
#include "services/api/method.h"
#include "whorl/operations/v1/operations.pb.h"
#include "whorl/v1/resources.pb.h"

// Construction of audit records; see docs/security.md.
namespace whorl::api {

using operations::v1::AuditRecord;

// Returns whether `status` is an authentication or authorization failure.
bool IsAccessDenied(const absl::Status& status);

// Returns a record of the caller and of `request`. Caller-supplied names are truncated.
AuditRecord MakeAuditRecord(const IncomingCall& call, std::string_view identity,
                            const Method& method, const Message& request);

// Adds the current time and the outcome to `record`. `response` may be null, and is ignored unless
// `status` is OK.
void CompleteAuditRecord(const Method& method, const absl::Status& status, const Message* response,
                         AuditRecord& record);

// Records that a response named a subject.
void AddDisclosedSubject(std::string_view gallery, std::string_view subject_id, bool matched,
                         AuditRecord& record);

// Calls AddDisclosedSubject for each of `candidates`.
void AddDisclosedCandidates(const google::protobuf::RepeatedPtrField<v1::Candidate>& candidates,
                            AuditRecord& record);

}  // namespace whorl::api

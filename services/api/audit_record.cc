#include "services/api/audit_record.h"

#include <absl/time/clock.h>

#include <algorithm>

#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/common/telemetry/json_line.h"

namespace whorl::api {
namespace {

// Exceeds what a valid request may name, and bounds the record of an invalid one.
constexpr int kMaxAuditedGalleries = 64;

}  // namespace

bool IsAccessDenied(const absl::Status& status) {
  return absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status);
}

AuditRecord MakeAuditRecord(const IncomingCall& call, std::string_view identity,
                            const Method& method, const Message& request) {
  AuditRecord record;
  record.set_identity(identity);
  record.set_peer(call.peer_address);
  record.set_request_id(call.context.request_id);
  record.set_method(method.name());
  for (const std::string& gallery : method.GetGalleries(request)) {
    if (record.galleries_size() == kMaxAuditedGalleries) break;
    if (std::ranges::contains(record.galleries(), gallery)) continue;
    record.add_galleries(base::TruncateUtf8(gallery, base::kMaxIdBytes));
  }
  if (method.audit_request) method.audit_request(request, record);
  record.set_subject_id(base::TruncateUtf8(record.subject_id(), base::kMaxIdBytes));
  record.set_encounter_id(base::TruncateUtf8(record.encounter_id(), base::kMaxIdBytes));
  return record;
}

void CompleteAuditRecord(const Method& method, const absl::Status& status, const Message* response,
                         AuditRecord& record) {
  *record.mutable_time() = telemetry::ToTimestamp(absl::Now());
  record.set_outcome(base::GetErrorReasonName(status));
  if (IsAccessDenied(status)) record.set_denial(base::ToErrorProto(status).message());
  if (status.ok() && response != nullptr && method.audit_response) {
    method.audit_response(*response, record);
  }
}

void AddDisclosedSubject(std::string_view gallery, std::string_view subject_id, bool matched,
                         AuditRecord& record) {
  AuditRecord::Disclosed& disclosed = *record.add_disclosed();
  disclosed.set_gallery(gallery);
  disclosed.set_subject_id(subject_id);
  disclosed.set_matched(matched);
}

void AddDisclosedCandidates(const google::protobuf::RepeatedPtrField<v1::Candidate>& candidates,
                            AuditRecord& record) {
  for (const v1::Candidate& candidate : candidates) {
    AddDisclosedSubject(candidate.gallery(), candidate.subject_id(), candidate.matched(), record);
  }
}

}  // namespace whorl::api

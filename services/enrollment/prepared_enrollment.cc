#include "services/enrollment/prepared_enrollment.h"

#include <absl/status/status_macros.h>
#include <openssl/sha.h>

#include <array>
#include <map>
#include <set>

#include "matcher/index/index_entry.h"
#include "matcher/print/print_codec.h"
#include "services/cluster/routing/router.h"
#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/common/base/random_id.h"
#include "services/samples/stored_templates.h"
#include "storage/file/big_endian.h"

namespace whorl::enrollment {
namespace {

constexpr size_t kDigestBytes = 16;
constexpr size_t kMaxAttributeNameBytes = 64;
constexpr size_t kMaxAttributeValueBytes = 1024;
constexpr int kMaxReviewedSubjects = 1000;
constexpr int kMaxRemovedAttributes = 1000;

std::string ComputeDigest(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest;
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return {digest.begin(), digest.begin() + kDigestBytes};
}

absl::Status ValidateEnrollRequest(const v1::EnrollRequest& request) {
  const bool replaces_encounter = request.mode() == v1::EnrollRequest::MODE_REPLACE;
  const bool creates_subject = !replaces_encounter && request.mode() != v1::EnrollRequest::MODE_ADD;
  ABSL_RETURN_IF_ERROR(creates_subject ? base::CheckNewId("subject_id", request.subject_id())
                                       : base::CheckId("subject_id", request.subject_id()));
  if (!v1::EnrollRequest::Mode_IsValid(request.mode())) {
    return base::InvalidFieldError("mode ", request.mode(),
                                   " is not a value of EnrollRequest.Mode");
  }
  if (replaces_encounter) {
    ABSL_RETURN_IF_ERROR(base::CheckId("encounter_id", request.encounter_id()));
  } else if (!request.encounter_id().empty()) {
    ABSL_RETURN_IF_ERROR(base::CheckNewId("encounter_id", request.encounter_id()));
  }
  ABSL_RETURN_IF_ERROR(CheckAttributeChanges(request.attributes(), request.removed_attributes()));
  if (!request.removed_attributes().empty() && !request.update_attributes()) {
    return base::InvalidFieldError("removed_attributes requires update_attributes");
  }
  if (request.reviewed_subject_ids_size() > kMaxReviewedSubjects) {
    return base::InvalidFieldError("reviewed_subject_ids has ", request.reviewed_subject_ids_size(),
                                   " entries; the maximum is ", kMaxReviewedSubjects);
  }
  return absl::OkStatus();
}

std::string ComputeSamplesDigest(const samples::SampleList& samples) {
  std::string digests;
  for (const v1::Sample& sample : samples) digests += ComputeDigest(sample.SerializeAsString());
  return ComputeDigest(digests);
}

// Returns the fields in which a retry must equal the original. `reviewed_subject_ids` may differ.
std::string SerializeRequestContent(const v1::EnrollRequest& request,
                                    const pb::Enrollment& enrollment) {
  return absl::StrCat(
      enrollment.mode(), enrollment.encounter().samples_digest(),
      ComputeDigest(request.encounter_id()),
      SerializeAttributeChanges(request.attributes(), request.removed_attributes()));
}

pb::Enrollment::Mode GetEnrollmentMode(const v1::EnrollRequest& request) {
  if (request.mode() == v1::EnrollRequest::MODE_ADD) return pb::Enrollment::MODE_ADD;
  if (request.mode() == v1::EnrollRequest::MODE_REPLACE) return pb::Enrollment::MODE_REPLACE;
  return pb::Enrollment::MODE_CREATE;
}

}  // namespace

absl::Status CheckAttributeName(std::string_view name) {
  if (name.empty()) return base::InvalidFieldError("attribute name is empty");
  return base::CheckLength("attribute name", name, kMaxAttributeNameBytes);
}

absl::Status CheckAttributeChanges(const AttributeMap& attributes,
                                   const AttributeNames& removed_attributes) {
  if (std::ssize(attributes) > subjects::kMaxAttributes) {
    return base::InvalidFieldError("attributes has ", attributes.size(),
                                   " entries; the maximum is ", subjects::kMaxAttributes);
  }
  for (const auto& [name, value] : attributes) {
    ABSL_RETURN_IF_ERROR(CheckAttributeName(name));
    ABSL_RETURN_IF_ERROR(base::CheckLength(absl::StrCat("attribute ", base::Quote(name)), value,
                                           kMaxAttributeValueBytes));
  }
  if (removed_attributes.size() > kMaxRemovedAttributes) {
    return base::InvalidFieldError("removed_attributes has ", removed_attributes.size(),
                                   " entries; the maximum is ", kMaxRemovedAttributes);
  }
  for (const std::string& name : removed_attributes) {
    ABSL_RETURN_IF_ERROR(CheckAttributeName(name));
    if (attributes.contains(name)) {
      return base::InvalidFieldError("attribute ", base::Quote(name), " is both set and removed");
    }
  }
  return absl::OkStatus();
}

std::string SerializeAttributeChanges(const AttributeMap& attributes,
                                      const AttributeNames& removed_attributes) {
  std::string content;
  for (const auto& [name, value] :
       std::map<std::string_view, std::string_view>(attributes.begin(), attributes.end())) {
    absl::StrAppend(&content, ComputeDigest(name), ComputeDigest(value));
  }
  for (const std::string_view name :
       std::set<std::string_view>(removed_attributes.begin(), removed_attributes.end())) {
    absl::StrAppend(&content, "-", ComputeDigest(name));
  }
  return content;
}

absl::StatusOr<pb::RequestRecord> MakeRequestRecord(std::string_view request_id,
                                                    std::string_view content) {
  ABSL_RETURN_IF_ERROR(base::CheckLength("request_id", request_id, base::kMaxIdBytes));
  pb::RequestRecord record;
  record.set_id_digest(request_id.empty() ? file::EncodeBigEndian64(base::GenerateRandomId())
                                          : ComputeDigest(request_id));
  record.set_content_digest(ComputeDigest(content));
  return record;
}

absl::StatusOr<PreparedEnrollment> PreparedEnrollment::Create(
    const v1::EnrollRequest& request, const absl::StatusOr<pb::GalleryRecord>& gallery) {
  ABSL_RETURN_IF_ERROR(ValidateEnrollRequest(request));
  PreparedEnrollment prepared{.request = &request};
  ABSL_ASSIGN_OR_RETURN(prepared.gallery, gallery);
  *prepared.operation.mutable_key() =
      subjects::MakeSubjectKeyProto(prepared.gallery.id(), request.subject_id());
  pb::Enrollment& enrollment = *prepared.operation.mutable_enroll()->mutable_enrollment();
  enrollment.set_mode(GetEnrollmentMode(request));
  *enrollment.mutable_attributes() = request.attributes();
  enrollment.set_update_attributes(request.update_attributes());
  *enrollment.mutable_removed_attributes() = request.removed_attributes();
  enrollment.set_time_us(absl::ToUnixMicros(absl::Now()));
  pb::EncounterRecord& encounter = *enrollment.mutable_encounter();
  encounter.set_uid(base::GenerateRandomId());
  encounter.set_id(request.encounter_id().empty() ? base::FormatHexId(encounter.uid())
                                                  : request.encounter_id());
  encounter.set_create_time_us(enrollment.time_us());
  encounter.set_samples_digest(ComputeSamplesDigest(request.samples()));
  ABSL_ASSIGN_OR_RETURN(
      *enrollment.mutable_request(),
      MakeRequestRecord(request.request_id(), SerializeRequestContent(request, enrollment)));
  enrollment.mutable_request()->set_encounter_id(encounter.id());
  return prepared;
}

absl::Status PreparedEnrollment::ExtractFingers() {
  ABSL_ASSIGN_OR_RETURN(fingers, samples::ReadFingers(request->samples(), gallery.min_quality()));
  pb::Operation::Enroll& enroll = *operation.mutable_enroll();
  pb::EncounterRecord& encounter = *enroll.mutable_enrollment()->mutable_encounter();
  for (const compare::FingerTemplate& finger : fingers.templates) {
    encounter.mutable_positions()->push_back(static_cast<char>(finger.print.position));
    encounter.mutable_qualities()->push_back(static_cast<char>(finger.print.quality));
  }
  enroll.mutable_data()->set_uid(encounter.uid());
  // Cylinders are not stored: they would double a print's size, and are cheap to recompute for the
  // few prints that a search reads.
  for (const compare::FingerTemplate& finger : fingers.templates) {
    print::EncodePrint(finger.print, *enroll.mutable_data()->add_templates());
  }
  enroll.mutable_data()->set_index_entry(index::MakeIndexEntry(fingers.templates, fingers.codes));
  return absl::OkStatus();
}

pb::Operation PreparedEnrollment::MakeDryRunOperation() const {
  pb::Operation dry_run;
  *dry_run.mutable_key() = operation.key();
  *dry_run.mutable_enroll()->mutable_enrollment() = enrollment();
  dry_run.mutable_enroll()->set_dry_run(true);
  return dry_run;
}

v1::EnrollResponse PreparedEnrollment::MakeBaseResponse() const {
  v1::EnrollResponse response;
  response.set_gallery(gallery.name());
  response.set_subject_id(request->subject_id());
  *response.mutable_fingers() = fingers.reports;
  return response;
}

absl::StatusOr<v1::EnrollResponse> PreparedEnrollment::ToEnrollResponse(
    const pb::OperationResult& result) const {
  ABSL_RETURN_IF_ERROR(base::FromErrorProto(result.error()));
  v1::EnrollResponse response = MakeBaseResponse();
  response.set_outcome(result.updated() ? v1::EnrollResponse::OUTCOME_UPDATED
                                        : v1::EnrollResponse::OUTCOME_ENROLLED);
  response.set_encounter_id(result.encounter_id());
  return response;
}

}  // namespace whorl::enrollment

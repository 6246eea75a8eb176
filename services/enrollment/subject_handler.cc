#include "services/enrollment/subject_handler.h"

#include <absl/status/status_macros.h>
#include <google/protobuf/util/time_util.h>

#include "services/cluster/subjects/subject_state_machine.h"
#include "services/common/base/errors.h"
#include "services/common/base/fields.h"
#include "services/enrollment/prepared_enrollment.h"
#include "services/samples/proto_conversion.h"
#include "services/samples/stored_templates.h"

namespace whorl::enrollment {
namespace {

using google::protobuf::util::TimeUtil;

// A page stays below the 4 MiB that gRPC clients accept by default.
constexpr size_t kMaxPageBytes = 3 << 20;

v1::Subject ToSubjectProto(const pb::SubjectRecord& record) {
  v1::Subject subject;
  subject.set_subject_id(record.subject_id());
  *subject.mutable_attributes() = record.attributes();
  for (const pb::EncounterRecord& stored : record.encounters()) {
    v1::Encounter& encounter = *subject.add_encounters();
    encounter.set_encounter_id(stored.id());
    *encounter.mutable_create_time() = TimeUtil::MicrosecondsToTimestamp(stored.create_time_us());
    for (size_t i = 0; i < stored.positions().size(); ++i) {
      v1::Print& print = *encounter.add_prints();
      print.set_position(static_cast<v1::FingerPosition>(stored.positions()[i]));
      print.set_quality(stored.qualities()[i]);
    }
  }
  return subject;
}

}  // namespace

absl::StatusOr<pb::SubjectKey> SubjectHandler::ResolveSubjectKey(const std::string& gallery,
                                                                 const std::string& subject_id) {
  ABSL_RETURN_IF_ERROR(base::CheckId("subject_id", subject_id));
  ABSL_ASSIGN_OR_RETURN(const pb::GalleryRecord record, router_.view().GetGallery(gallery));
  return subjects::MakeSubjectKeyProto(record.id(), subject_id);
}

absl::StatusOr<v1::GetSubjectResponse> SubjectHandler::GetSubject(
    const base::RequestContext& context, const v1::GetSubjectRequest& request) {
  const bool with_templates = request.template_format() != v1::TEMPLATE_FORMAT_UNSPECIFIED;
  ABSL_ASSIGN_OR_RETURN(const auto key, ResolveSubjectKey(request.gallery(), request.subject_id()));
  ABSL_ASSIGN_OR_RETURN(const auto stored, router_.ReadSubject(context, key.gallery_id(),
                                                               key.subject_id(), with_templates));
  if (stored.record().encounters().empty()) return subjects::SubjectNotFoundError(key.subject_id());
  v1::GetSubjectResponse response;
  v1::Subject& subject = *response.mutable_subject() = ToSubjectProto(stored.record());
  if (!with_templates) return response;
  ABSL_ASSIGN_OR_RETURN(const std::vector<score::Encounter> encounters,
                        samples::DecodeEncounters(stored));
  for (int i = 0; i < subject.encounters_size(); ++i) {
    auto& prints = *subject.mutable_encounters(i)->mutable_prints();
    prints.Clear();
    for (const compare::FingerTemplate& finger : encounters[i].fingers) {
      ABSL_ASSIGN_OR_RETURN(*prints.Add(),
                            samples::ToPrintProto(finger.print, request.template_format()));
    }
  }
  return response;
}

absl::StatusOr<v1::ListSubjectsResponse> SubjectHandler::ListSubjects(
    const base::RequestContext& context, const v1::ListSubjectsRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const int page_size, base::ResolvePageSize(request.page_size()));
  ABSL_ASSIGN_OR_RETURN(const std::string last_subject_id,
                        base::ParsePageToken(request.page_token()));
  ABSL_ASSIGN_OR_RETURN(const auto gallery, router_.view().GetGallery(request.gallery()));
  ABSL_ASSIGN_OR_RETURN(const auto records, router_.ListSubjects(context, gallery.id(),
                                                                 last_subject_id, page_size + 1));
  v1::ListSubjectsResponse response;
  size_t subject_count = 0;
  for (size_t bytes = 0;
       subject_count < std::min<size_t>(records.size(), page_size) && bytes < kMaxPageBytes;
       ++subject_count) {
    bytes += (*response.add_subjects() = ToSubjectProto(records[subject_count])).ByteSizeLong();
  }
  if (subject_count < records.size()) {
    response.set_next_page_token(base::MakePageToken(records[subject_count - 1].subject_id()));
  }
  return response;
}

absl::StatusOr<v1::UpdateSubjectResponse> SubjectHandler::UpdateSubject(
    const base::RequestContext& context, const v1::UpdateSubjectRequest& request) {
  ABSL_RETURN_IF_ERROR(CheckAttributeChanges(request.attributes(), request.removed_attributes()));
  pb::Operation operation;
  ABSL_ASSIGN_OR_RETURN(*operation.mutable_key(),
                        ResolveSubjectKey(request.gallery(), request.subject_id()));
  pb::Operation::Update& update = *operation.mutable_update();
  *update.mutable_attributes() = request.attributes();
  *update.mutable_removed_attributes() = request.removed_attributes();
  update.set_time_us(absl::ToUnixMicros(absl::Now()));
  ABSL_ASSIGN_OR_RETURN(
      *update.mutable_request(),
      MakeRequestRecord(request.request_id(),
                        "update " + SerializeAttributeChanges(request.attributes(),
                                                              request.removed_attributes())));
  ABSL_ASSIGN_OR_RETURN(const auto result, router_.WriteOne(context, std::move(operation)));
  v1::UpdateSubjectResponse response;
  response.set_changed(result.updated());
  return response;
}

absl::StatusOr<pb::OperationResult> SubjectHandler::WriteErasure(
    const base::RequestContext& context, pb::SubjectKey key, const std::string& encounter_id,
    const std::string& request_id) {
  pb::Operation operation;
  *operation.mutable_key() = std::move(key);
  pb::Operation::Erase& erase = *operation.mutable_erase();
  erase.set_encounter_id(encounter_id);
  erase.set_time_us(absl::ToUnixMicros(absl::Now()));
  ABSL_ASSIGN_OR_RETURN(*erase.mutable_request(),
                        MakeRequestRecord(request_id, "erase " + encounter_id));
  return router_.WriteOne(context, std::move(operation));
}

absl::StatusOr<v1::EraseSubjectResponse> SubjectHandler::EraseSubject(
    const base::RequestContext& context, const v1::EraseSubjectRequest& request) {
  ABSL_ASSIGN_OR_RETURN(auto key, ResolveSubjectKey(request.gallery(), request.subject_id()));
  ABSL_ASSIGN_OR_RETURN(const auto result,
                        WriteErasure(context, std::move(key), "", request.request_id()));
  v1::EraseSubjectResponse response;
  response.set_erased_encounter_count(result.encounter_count());
  return response;
}

absl::StatusOr<v1::EraseEncounterResponse> SubjectHandler::EraseEncounter(
    const base::RequestContext& context, const v1::EraseEncounterRequest& request) {
  ABSL_RETURN_IF_ERROR(base::CheckId("encounter_id", request.encounter_id()));
  ABSL_ASSIGN_OR_RETURN(auto key, ResolveSubjectKey(request.gallery(), request.subject_id()));
  ABSL_RETURN_IF_ERROR(
      WriteErasure(context, std::move(key), request.encounter_id(), request.request_id()).status());
  return v1::EraseEncounterResponse();
}

absl::StatusOr<v1::GetErasureResponse> SubjectHandler::GetErasure(
    const base::RequestContext& context, const v1::GetErasureRequest& request) {
  ABSL_ASSIGN_OR_RETURN(const auto key, ResolveSubjectKey(request.gallery(), request.subject_id()));
  ABSL_ASSIGN_OR_RETURN(const auto stored,
                        router_.ReadSubject(context, key.gallery_id(), key.subject_id(), false));
  if (stored.record().erased_uids().empty()) {
    return base::MakeError(v1::ERROR_REASON_SUBJECT_NOT_FOUND, "subject ",
                           base::Quote(key.subject_id()), " has no erasure record");
  }
  if (!request.encounter_id().empty() &&
      !subjects::IsEncounterErased(stored.record(), request.encounter_id())) {
    return base::MakeError(v1::ERROR_REASON_ENCOUNTER_NOT_FOUND, "subject ",
                           base::Quote(key.subject_id()), " has no erasure record of encounter ",
                           base::Quote(request.encounter_id()));
  }
  pb::InspectRequest inspect_request;
  *inspect_request.mutable_erased() = stored.record();
  ABSL_ASSIGN_OR_RETURN(const auto topology, router_.view().Refresh());
  v1::GetErasureResponse response;
  for (const auto& [id, result] :
       routing::InspectWorkers(context, workers_, *topology, inspect_request)) {
    if (!result.ok() || result->has_erased_bytes()) {
      response.add_pending_workers(topology->GetDisplayName(id));
    }
  }
  response.set_encounter_id(request.encounter_id());
  response.set_purged(response.pending_workers().empty());
  *response.mutable_erase_time() =
      TimeUtil::MicrosecondsToTimestamp(stored.record().erase_time_us());
  return response;
}

}  // namespace whorl::enrollment

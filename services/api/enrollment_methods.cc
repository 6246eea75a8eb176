// The descriptors of whorl.v1.EnrollmentService.

#include <absl/strings/str_cat.h>

#include "services/api/audit_record.h"
#include "services/api/methods.h"
#include "services/api/request_accessors.h"
#include "services/api/request_metrics.h"
#include "services/common/base/errors.h"
#include "services/enrollment/enrollment_handler.h"
#include "services/enrollment/subject_handler.h"

namespace whorl::api {
namespace {

using enrollment::EnrollmentHandler;
using enrollment::SubjectHandler;

// Returns the names of the fields by which `request` overrides a safety check.
std::vector<std::string_view> GetEnrollOverrides(const v1::EnrollRequest& request) {
  std::vector<std::string_view> field_names;
  if (request.allow_mismatch()) field_names.emplace_back("allow_mismatch");
  if (!request.reviewed_subject_ids().empty()) field_names.emplace_back("reviewed_subject_ids");
  return field_names;
}

std::optional<RestrictedUse> GetRestrictedEnrollUse(const v1::EnrollRequest& request,
                                                    GalleryFpirGetter) {
  const std::vector<std::string_view> overrides = GetEnrollOverrides(request);
  if (overrides.empty()) return std::nullopt;
  return RestrictedUse{kReviewerRoles, absl::StrCat("Enroll with ", overrides.front())};
}

void AuditEnrollRequest(const v1::EnrollRequest& request, AuditRecord& record) {
  record.set_subject_id(request.subject_id());
  record.set_encounter_id(request.encounter_id());
  for (const std::string_view field_name : GetEnrollOverrides(request))
    record.add_overrides(field_name);
}

void AuditEnrollResponse(const v1::EnrollResponse& response, AuditRecord& record) {
  if (response.outcome() == v1::EnrollResponse::OUTCOME_DUPLICATE) record.set_outcome("DUPLICATE");
  if (response.outcome() == v1::EnrollResponse::OUTCOME_UPDATED) record.set_outcome("UPDATED");
  record.set_encounter_id(response.encounter_id());
  AddDisclosedCandidates(response.duplicates(), record);
}

void RecordEnrollMetrics(const v1::EnrollResponse& response, RequestMetrics& metrics) {
  metrics.RecordEnrollment(response);
}

std::vector<const Message*> GetBulkEnrollItems(const v1::BulkEnrollRequest& request) {
  std::vector<const Message*> items;
  for (const v1::EnrollRequest& item : request.requests()) items.push_back(&item);
  return items;
}

std::vector<BatchItemResult> GetBulkEnrollResults(const v1::BulkEnrollResponse& response) {
  std::vector<BatchItemResult> results;
  for (const v1::BulkEnrollResponse::Result& result : response.results()) {
    results.push_back({base::FromErrorProto(result.error()),
                       result.has_response() ? &result.response() : nullptr});
  }
  return results;
}

bool RequestsTemplates(const v1::GetSubjectRequest& request) {
  return request.template_format() != v1::TEMPLATE_FORMAT_UNSPECIFIED;
}

std::optional<RestrictedUse> GetRestrictedGetSubjectUse(const v1::GetSubjectRequest& request,
                                                        GalleryFpirGetter) {
  if (!RequestsTemplates(request)) return std::nullopt;
  return RestrictedUse{kAdminRoles, "reading templates"};
}

void AuditGetSubjectRequest(const v1::GetSubjectRequest& request, AuditRecord& record) {
  record.set_subject_id(request.subject_id());
  record.set_templates(RequestsTemplates(request));
}

void AuditListSubjectsResponse(const v1::ListSubjectsResponse& response, AuditRecord& record) {
  for (const v1::Subject& subject : response.subjects()) {
    AddDisclosedSubject(record.galleries(0), subject.subject_id(), /*matched=*/false, record);
  }
}

template <typename Request>
void AuditEncounterId(const Request& request, AuditRecord& record) {
  record.set_subject_id(request.subject_id());
  record.set_encounter_id(request.encounter_id());
}

}  // namespace

void AddEnrollmentMethods(const Handlers& handlers, MethodTable& table) {
  table.Add<v1::EnrollRequest, v1::EnrollResponse>({
      .handler = std::bind_front(&EnrollmentHandler::Enroll, handlers.enrollment),
      .request_class = RequestClass::kEnrollment,
      .roles = kEnrollerRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::EnrollRequest>,
      .get_restricted_use = GetRestrictedEnrollUse,
      .audit_request = AuditEnrollRequest,
      .audit_response = AuditEnrollResponse,
      .record_metrics = RecordEnrollMetrics,
  });
  table.Add<v1::BulkEnrollRequest, v1::BulkEnrollResponse>({
      .handler = std::bind_front(&EnrollmentHandler::BulkEnroll, handlers.enrollment),
      .request_class = RequestClass::kBulkEnrollment,
      .roles = kEnrollerRoles,
      .scope = AuthorizationScope::kAnyGallery,
      .batch_item_type = v1::EnrollRequest::descriptor(),
      .get_batch_items = GetBulkEnrollItems,
      .get_batch_results = GetBulkEnrollResults,
  });
  table.Add<v1::ExtractRequest, v1::ExtractResponse>({
      .handler = std::bind_front(&EnrollmentHandler::Extract, handlers.enrollment),
      .request_class = RequestClass::kEnrollment,
      .roles = kClientRoles,
      .scope = AuthorizationScope::kAnyGallery,
  });
  table.Add<v1::GetSubjectRequest, v1::GetSubjectResponse>({
      .handler = std::bind_front(&SubjectHandler::GetSubject, handlers.subjects),
      .roles = kReaderRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::GetSubjectRequest>,
      .get_restricted_use = GetRestrictedGetSubjectUse,
      .audit_request = AuditGetSubjectRequest,
  });
  table.Add<v1::ListSubjectsRequest, v1::ListSubjectsResponse>({
      .handler = std::bind_front(&SubjectHandler::ListSubjects, handlers.subjects),
      .roles = kReaderRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::ListSubjectsRequest>,
      .audit_response = AuditListSubjectsResponse,
  });
  table.Add<v1::UpdateSubjectRequest, v1::UpdateSubjectResponse>({
      .handler = std::bind_front(&SubjectHandler::UpdateSubject, handlers.subjects),
      .roles = kEnrollerRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::UpdateSubjectRequest>,
      .audit_request = AuditSubjectId<v1::UpdateSubjectRequest>,
  });
  table.Add<v1::EraseSubjectRequest, v1::EraseSubjectResponse>({
      .handler = std::bind_front(&SubjectHandler::EraseSubject, handlers.subjects),
      .roles = kEnrollerRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::EraseSubjectRequest>,
      .audit_request = AuditSubjectId<v1::EraseSubjectRequest>,
  });
  table.Add<v1::EraseEncounterRequest, v1::EraseEncounterResponse>({
      .handler = std::bind_front(&SubjectHandler::EraseEncounter, handlers.subjects),
      .roles = kEnrollerRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::EraseEncounterRequest>,
      .audit_request = AuditEncounterId<v1::EraseEncounterRequest>,
  });
  table.Add<v1::GetErasureRequest, v1::GetErasureResponse>({
      .handler = std::bind_front(&SubjectHandler::GetErasure, handlers.subjects),
      .roles = kReaderRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::GetErasureRequest>,
      .audit_request = AuditEncounterId<v1::GetErasureRequest>,
  });
}

}  // namespace whorl::api

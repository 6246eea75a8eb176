// The descriptors of whorl.v1.SearchService.

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "matcher/score/threshold.h"
#include "services/api/audit_record.h"
#include "services/api/methods.h"
#include "services/api/request_accessors.h"
#include "services/api/request_metrics.h"
#include "services/cluster/placement/topology.h"
#include "services/coordinator/search_handler.h"

namespace whorl::api {
namespace {

using coordinator::SearchHandler;

void SetMatchOutcome(bool matched, AuditRecord& record) {
  record.set_outcome(matched ? "MATCH" : "NO_MATCH");
}

template <typename Response>
void AuditMatchDecision(const Response& response, AuditRecord& record) {
  SetMatchOutcome(response.matched(), record);
}

bool HasMatch(const v1::IdentifyResponse& response) {
  return std::ranges::any_of(response.candidates(), &v1::Candidate::matched);
}

RequestClass GetIdentifyRequestClass(const v1::IdentifyRequest& request) {
  return request.priority() == v1::IdentifyRequest::PRIORITY_BULK ? RequestClass::kBulkSearch
                                                                  : RequestClass::kSearch;
}

std::vector<std::string> GetIdentifyGalleries(const v1::IdentifyRequest& request) {
  std::vector<std::string> names(request.galleries().begin(), request.galleries().end());
  if (names.empty()) names.emplace_back(placement::kDefaultGallery);
  if (request.has_stored_subject()) names.push_back(request.stored_subject().gallery());
  return names;
}

// Restricts the fields that reveal results below the gallery's threshold or bypass a safety check.
std::optional<RestrictedUse> GetRestrictedIdentifyUse(const v1::IdentifyRequest& request,
                                                      GalleryFpirGetter get_gallery_fpir) {
  const auto require_reviewer = [](std::string_view field_description) {
    return RestrictedUse{kReviewerRoles, absl::StrCat("Identify with ", field_description)};
  };
  if (request.top() != 0) return require_reviewer("top");
  if (request.has_stored_subject()) return require_reviewer("stored_subject");
  if (request.exhaustive()) return require_reviewer("exhaustive");
  // The response's subjects_searched would reveal which of the IDs exist.
  if (!request.subject_ids().empty()) return require_reviewer("subject_ids");
  if (request.fpir() > 0 && request.fpir() > get_gallery_fpir()) {
    return require_reviewer("an fpir above the gallery's");
  }
  return std::nullopt;
}

void AuditIdentifyRequest(const v1::IdentifyRequest& request, AuditRecord& record) {
  record.set_subject_id(request.stored_subject().subject_id());
}

void AuditIdentifyResponse(const v1::IdentifyResponse& response, AuditRecord& record) {
  SetMatchOutcome(HasMatch(response), record);
  AddDisclosedCandidates(response.candidates(), record);
}

void RecordIdentifyMetrics(const v1::IdentifyResponse& response, RequestMetrics& metrics) {
  metrics.RecordDecision("Identify", HasMatch(response), response.fingers());
}

std::optional<RestrictedUse> GetRestrictedVerifyUse(const v1::VerifyRequest& request,
                                                    GalleryFpirGetter) {
  if (request.fmr() > score::kDefaultFmr) {
    return RestrictedUse{kReviewerRoles, "Verify with an fmr above the default"};
  }
  return std::nullopt;
}

// The scores of failed attempts would enable a hill-climbing attack.
void RedactVerifyResponse(v1::VerifyResponse& response, auth::RoleSet caller_roles) {
  if (response.matched() || (caller_roles & kReviewerRoles) != 0) return;
  response.clear_score();
  response.clear_encounter_id();
  response.clear_finger_scores();
  response.clear_sequence_error();
}

void RecordVerifyMetrics(const v1::VerifyResponse& response, RequestMetrics& metrics) {
  metrics.RecordDecision("Verify", response.matched(), response.fingers());
}

void AuditListDuplicatesResponse(const v1::ListDuplicatesResponse& response, AuditRecord& record) {
  for (const auto& duplicate : response.duplicates()) {
    AddDisclosedSubject(record.galleries(0), duplicate.subject_id(), /*matched=*/true, record);
    AddDisclosedCandidates(duplicate.candidates(), record);
  }
  for (const std::string& subject_id : response.inconclusive_subject_ids()) {
    AddDisclosedSubject(record.galleries(0), subject_id, /*matched=*/false, record);
  }
}

}  // namespace

void AddSearchMethods(const Handlers& handlers, MethodTable& table) {
  table.Add<v1::IdentifyRequest, v1::IdentifyResponse>({
      .handler = std::bind_front(&SearchHandler::Identify, handlers.search),
      .get_request_class = GetIdentifyRequestClass,
      .roles = kSearcherRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetIdentifyGalleries,
      .get_restricted_use = GetRestrictedIdentifyUse,
      .audit_request = AuditIdentifyRequest,
      .audit_response = AuditIdentifyResponse,
      .record_metrics = RecordIdentifyMetrics,
  });
  table.Add<v1::VerifyRequest, v1::VerifyResponse>({
      .handler = std::bind_front(&SearchHandler::Verify, handlers.search),
      .request_class = RequestClass::kSearch,
      .roles = kSearcherRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::VerifyRequest>,
      .get_restricted_use = GetRestrictedVerifyUse,
      .redact_response = RedactVerifyResponse,
      .audit_request = AuditSubjectId<v1::VerifyRequest>,
      .audit_response = AuditMatchDecision<v1::VerifyResponse>,
      .record_metrics = RecordVerifyMetrics,
  });
  table.Add<v1::CompareRequest, v1::CompareResponse>({
      .handler = std::bind_front(&SearchHandler::Compare, handlers.search),
      .request_class = RequestClass::kSearch,
      .roles = kClientRoles,
      .scope = AuthorizationScope::kAnyGallery,
      .audit_response = AuditMatchDecision<v1::CompareResponse>,
  });
  table.Add<v1::ListDuplicatesRequest, v1::ListDuplicatesResponse>({
      .handler = std::bind_front(&SearchHandler::ListDuplicates, handlers.search),
      .request_class = RequestClass::kLongRunning,
      .roles = kReviewerRoles,
      .scope = AuthorizationScope::kNamedGalleries,
      .get_galleries = GetGalleryField<v1::ListDuplicatesRequest>,
      .audit_response = AuditListDuplicatesResponse,
  });
}

}  // namespace whorl::api

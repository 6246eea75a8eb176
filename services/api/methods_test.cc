#include "services/api/methods.h"

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "services/api/access_controller.h"
#include "services/api/audit_record.h"
#include "services/common/auth/test_util.h"
#include "services/common/telemetry/json_line.h"
#include "whorl/v1/cluster.pb.h"
#include "whorl/v1/enrollment.pb.h"
#include "whorl/v1/search.pb.h"

namespace whorl::api {
namespace {

using auth::ParseTextProto;

class MethodsTest : public testing::Test {
 protected:
  MethodsTest() {
    for (const auto add_methods : {AddEnrollmentMethods, AddGalleryMethods, AddSearchMethods,
                                   AddClusterMethods, AddWorkerMethods}) {
      add_methods({}, table_);
    }
  }

  const Method& GetMethod(const Message& request) const {
    return *table_.FindMethod(request.GetDescriptor());
  }

  // Authorizes `request` for a caller with `roles` on the gallery "own", whose FPIR is 0.001.
  absl::Status Authorize(auth::RoleSet roles, const Message& request) const {
    return AuthorizeRequest({.roles_by_gallery = {{"own", roles}}}, GetMethod(request), request,
                            [](std::string_view) { return 0.001; });
  }

  // Expects the method-specific fields of a successful call's audit record to be `expected_text`.
  void ExpectAuditRecord(const Message& request, const Message* response,
                         std::string_view expected_text) const {
    AuditRecord record = MakeAuditRecord({}, "", GetMethod(request), request);
    CompleteAuditRecord(GetMethod(request), absl::OkStatus(), response, record);
    record.clear_time();
    record.clear_method();
    EXPECT_EQ(telemetry::FormatJsonLine(record),
              telemetry::FormatJsonLine(ParseTextProto<AuditRecord>(expected_text)));
  }

  MethodTable table_;
};

// Reads the .proto sources, so that it also finds an rpc in a file that no code references.
TEST_F(MethodsTest, EveryRpcHasDescriptor) {
  std::vector<std::string> rpc_names, descriptor_names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator("proto/whorl")) {
    if (entry.path().extension() != ".proto") continue;
    std::ifstream source(entry.path());
    for (std::string line; std::getline(source, line);) {
      const std::vector<std::string> tokens =
          absl::StrSplit(line, absl::ByAnyChar(" ("), absl::SkipEmpty());
      if (tokens.size() > 1 && tokens[0] == "rpc") rpc_names.push_back(tokens[1]);
    }
  }
  for (const auto& method : table_.methods()) descriptor_names.emplace_back(method->name());
  EXPECT_THAT(descriptor_names, testing::UnorderedElementsAreArray(rpc_names));
}

TEST_F(MethodsTest, DenialNamesUseRolesAndGallery) {
  EXPECT_EQ(Authorize(auth::kSearchRole, v1::ListSubjectsRequest()).message(),
            "ListSubjects needs the role review or enrol or admin on gallery \"default\"");
  EXPECT_EQ(
      Authorize(auth::kSearchRole, ParseTextProto<v1::IdentifyRequest>("galleries: 'own' top: 1"))
          .message(),
      "Identify with top needs the role review or admin on gallery \"own\"");
  EXPECT_EQ(Authorize(auth::kAdminRole, v1::BackupRequest()).message(),
            "Backup needs the role admin on every gallery (\"*\")");
}

TEST_F(MethodsTest, IdentifyByStoredSubjectAlsoRequiresRoleOnSearchedDefaultGallery) {
  EXPECT_THAT(Authorize(auth::kReviewRole,
                        ParseTextProto<v1::IdentifyRequest>("stored_subject {gallery: 'own'}")),
              auth::HasErrorMessage("on gallery \"default\""));
}

TEST_F(MethodsTest, IdentifyPriorityDeterminesRequestClass) {
  v1::IdentifyRequest request;
  EXPECT_EQ(GetMethod(request).GetRequestClass(request), RequestClass::kSearch);
  request.set_priority(v1::IdentifyRequest::PRIORITY_BULK);
  EXPECT_EQ(GetMethod(request).GetRequestClass(request), RequestClass::kBulkSearch);
}

TEST_F(MethodsTest, VerifyRedactsScoreOnlyOfNonMatchForNonReviewer) {
  const auto get_visible_score = [&](bool matched, auth::RoleSet roles) {
    auto response = ParseTextProto<v1::VerifyResponse>("score: 12");
    response.set_matched(matched);
    GetMethod(v1::VerifyRequest()).redact_response(response, roles);
    return response.score();
  };
  EXPECT_EQ(get_visible_score(/*matched=*/false, auth::kSearchRole), 0);
  EXPECT_EQ(get_visible_score(/*matched=*/true, auth::kSearchRole), 12);
  EXPECT_EQ(get_visible_score(/*matched=*/false, auth::kReviewRole), 12);
}

// Guards against a descriptor that omits `audit_request` for a request that names a subject.
TEST_F(MethodsTest, EverySubjectAndEncounterIdInRequestIsAudited) {
  for (const auto& method : table_.methods()) {
    const std::unique_ptr<Message> request(method->request_prototype->New());
    const auto set_field_if_present = [&](const std::string& field_name) -> std::string {
      const auto* field = request->GetDescriptor()->FindFieldByName(field_name);
      if (field == nullptr) return "";
      request->GetReflection()->SetString(request.get(), field, field_name);
      return field_name;
    };
    const std::string subject_id = set_field_if_present("subject_id");
    const std::string encounter_id = set_field_if_present("encounter_id");
    const AuditRecord record = MakeAuditRecord({}, "", *method, *request);
    EXPECT_EQ(record.subject_id(), subject_id) << method->name();
    EXPECT_EQ(record.encounter_id(), encounter_id) << method->name();
  }
}

TEST_F(MethodsTest, AuditRecordsOverridesAndTemplateAccess) {
  ExpectAuditRecord(
      ParseTextProto<v1::EnrollRequest>("allow_mismatch: true reviewed_subject_ids: 'b'"), nullptr,
      "outcome: 'OK' galleries: 'default' overrides: ['allow_mismatch', 'reviewed_subject_ids']");
  ExpectAuditRecord(ParseTextProto<v1::DeleteGalleryRequest>("name: 'own' force: true"), nullptr,
                    "outcome: 'OK' galleries: 'own' overrides: 'force'");
  ExpectAuditRecord(ParseTextProto<v1::GetSubjectRequest>("template_format: TEMPLATE_FORMAT_WHORL"),
                    nullptr, "outcome: 'OK' galleries: 'default' templates: true");
  ExpectAuditRecord(v1::BackupRequest(), nullptr, "outcome: 'OK' templates: true");
}

TEST_F(MethodsTest, AuditRecordsListedSubjectsAsDisclosed) {
  const auto subjects = ParseTextProto<v1::ListSubjectsResponse>("subjects {subject_id: 'a'}");
  ExpectAuditRecord(
      v1::ListSubjectsRequest(), &subjects,
      "outcome: 'OK' galleries: 'default' disclosed {gallery: 'default' subject_id: 'a'}");
  const auto duplicates = ParseTextProto<v1::ListDuplicatesResponse>(
      "duplicates {subject_id: 'a' candidates {gallery: 'default' subject_id: 'b' matched: true}}");
  ExpectAuditRecord(v1::ListDuplicatesRequest(), &duplicates,
                    "outcome: 'OK' galleries: 'default' "
                    "disclosed {gallery: 'default' subject_id: 'a' matched: true} "
                    "disclosed {gallery: 'default' subject_id: 'b' matched: true}");
}

TEST_F(MethodsTest, AuditRecordOfOversizedRequestIsBounded) {
  v1::IdentifyRequest request;
  for (int i = 0; i < 100; ++i) request.add_galleries(std::to_string(i));
  request.mutable_stored_subject()->set_subject_id(std::string(1000, 'a'));
  const AuditRecord record = MakeAuditRecord({}, "", GetMethod(request), request);
  EXPECT_EQ(record.galleries_size(), 64);
  EXPECT_EQ(record.subject_id(), std::string(256, 'a') + "...");
}

}  // namespace
}  // namespace whorl::api

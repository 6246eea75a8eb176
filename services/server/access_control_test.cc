// Authentication, authorization and audit, through gRPC with TLS, against an in-process node.

#include <absl/strings/str_join.h>

#include "services/server/test_tls_node.h"

namespace whorl::server {
namespace {

using auth::GetTestExpiry;
using auth::ParseTextProto;
using auth::ReadAuditRecords;
using storage_testing::WaitUntil;
using test_support::FailsWith;
using test_support::MakeSyntheticSamples;
using test_support::TestClient;
using testing::ElementsAre;
using testing::IsEmpty;

TEST_F(AccessControlTest, NonMatchDetailsAreRedactedForSearchRole) {
  StartNode();
  ASSERT_OK(TestClient(root_channel_).Enroll(MakeOwnEnrollRequest("ann")));
  auto request = ParseTextProto<v1::VerifyRequest>("gallery: 'own' subject_id: 'ann'");
  *request.mutable_samples() = MakeSyntheticSamples(2, 1, 1);
  const auto response =
      TestClient(ConnectAs("search")).CallUnary(&rpc::SearchStub::Verify, request).value();
  EXPECT_FALSE(response.matched());
  EXPECT_EQ(response.score(), 0);
  EXPECT_THAT(response.finger_scores(), IsEmpty());
  EXPECT_THAT(response.encounter_id(), IsEmpty());
  EXPECT_NE(TestClient(ConnectAs("review"))
                .CallUnary(&rpc::SearchStub::Verify, request)
                .value()
                .encounter_id(),
            "");
}

TEST_F(AccessControlTest, VerifyDoesNotRevealWhichSubjectsExistToSearchRole) {
  StartNode();
  ASSERT_OK(TestClient(root_channel_).Enroll(MakeOwnEnrollRequest("ann")));
  auto request = ParseTextProto<v1::VerifyRequest>("gallery: 'own'");
  const auto verify_as = [&](const char* identity, const char* subject_id) {
    request.set_subject_id(subject_id);
    return TestClient(ConnectAs(identity)).CallUnary(&rpc::SearchStub::Verify, request);
  };
  EXPECT_EQ(verify_as("search", "unknown").status(), verify_as("search", "ann").status());
  *request.mutable_samples() = MakeSyntheticSamples(2, 1, 1);
  EXPECT_EQ(verify_as("search", "unknown").value().SerializeAsString(),
            verify_as("search", "ann").value().SerializeAsString());
  EXPECT_THAT(verify_as("review", "unknown"), FailsWith("SUBJECT_NOT_FOUND"));
}

TEST_F(AccessControlTest, SearchRoleCannotExceedUpdatedGalleryFpir) {
  StartNode();
  ASSERT_OK(
      TestClient(root_channel_)
          .CallUnary(&rpc::GalleryStub::UpdateGallery,
                     ParseTextProto<v1::UpdateGalleryRequest>("gallery {name: 'own' fpir: 1e-6}")));
  EXPECT_THAT(TestClient(ConnectAs("search"))
                  .CallUnary(&rpc::SearchStub::Identify,
                             ParseTextProto<v1::IdentifyRequest>("galleries: 'own' fpir: 1e-4")),
              FailsWith("PERMISSION_DENIED"));
}

TEST_F(AccessControlTest, AuditLogRecordsCallerOutcomeAndDisclosedSubjects) {
  StartNode();
  const TestClient enroller(ConnectAs("enroll")), searcher(ConnectAs("search"));
  grpc::ClientContext context;
  rpc::EnrollmentStub stub(enroller.channel());
  const auto stream = stub.BulkEnroll(&context);
  v1::BulkEnrollRequest batch;
  for (const char* subject_id : {"ann", "duplicate", ""})
    *batch.add_requests() = MakeOwnEnrollRequest(subject_id);
  stream->WriteLast(batch, {});
  for (v1::BulkEnrollResponse response; stream->Read(&response);) continue;
  ASSERT_TRUE(stream->Finish().ok());
  auto identify_request = ParseTextProto<v1::IdentifyRequest>("galleries: 'own'");
  *identify_request.mutable_samples() = batch.requests(0).samples();
  const auto identify_response =
      searcher.CallUnary(&rpc::SearchStub::Identify, identify_request).value();
  const auto erase_request =
      ParseTextProto<v1::EraseSubjectRequest>("gallery: 'own' subject_id: 'ann'");
  EXPECT_THAT(searcher.EraseSubject(erase_request), FailsWith("PERMISSION_DENIED"));
  EXPECT_OK(enroller.EraseSubject(erase_request));

  std::vector<std::string> summaries;
  for (const auto& record : ReadAuditRecords(options_.audit_log_file)) {
    if (record.method() == "Identify") {
      EXPECT_EQ(record.request_id(), identify_response.search_id());
    }
    summaries.push_back(absl::StrCat(record.identity(), " ", record.method(), " ",
                                     absl::StrJoin(record.galleries(), ","), "/",
                                     record.subject_id(), " ", record.outcome()));
    for (const auto& disclosed : record.disclosed())
      absl::StrAppend(&summaries.back(), " ", disclosed.subject_id());
  }
  EXPECT_THAT(summaries, ElementsAre("root CreateGallery own/ OK", "root CreateGallery other/ OK",
                                     "enroll BulkEnroll / STARTED", "enroll Enroll own/ann OK",
                                     "enroll Enroll own/duplicate DUPLICATE ann",
                                     "enroll Enroll own/ INVALID_FIELD", "enroll BulkEnroll / OK",
                                     "search Identify own/ MATCH ann",
                                     "search EraseSubject own/ann PERMISSION_DENIED",
                                     "enroll EraseSubject own/ann OK"));
}

TEST_F(AccessControlTest, FailingAuditLogRejectsCallsAndLosesNoRecord) {
  std::filesystem::create_symlink("/dev/full", options_.audit_log_file);
  node_ = Node::Start(options_).value();
  root_channel_ = ConnectAs("root");
  EXPECT_THAT(GetOwnGallery(root_channel_), FailsWith("AUDIT_UNAVAILABLE"));
  const auto request = ParseTextProto<v1::CreateGalleryRequest>("gallery {name: 'own'}");
  EXPECT_THAT(TestClient(root_channel_).CallUnary(&rpc::GalleryStub::CreateGallery, request),
              FailsWith("AUDIT_UNAVAILABLE"));
  std::filesystem::remove(options_.audit_log_file);
  EXPECT_TRUE(WaitUntil([&] { return absl::IsNotFound(GetOwnGallery(root_channel_)); }));
  EXPECT_EQ(ReadAuditRecords(options_.audit_log_file).size(), 2u);
}

TEST_F(AccessControlTest, RateLimitAppliesPerIdentityAcrossConnections) {
  StartNode();
  EXPECT_OK(GetOwnGallery(ConnectAs("limited")));
  EXPECT_THAT(GetOwnGallery(ConnectAs("limited")), FailsWith("RATE_LIMITED"));
  EXPECT_OK(GetOwnGallery(ConnectAs("search")));
}

TEST_F(AccessControlTest, RevocationAppliesToOpenConnection) {
  StartNode();
  const ChannelPtr channel = ConnectAs("search");
  ASSERT_OK(GetOwnGallery(channel));
  RevokeIdentity("search");
  EXPECT_THAT(GetOwnGallery(channel), FailsWith("PERMISSION_DENIED"));
}

TEST_F(AccessControlTest, RevocationEndsOpenStream) {
  StartNode();
  grpc::ClientContext context;
  rpc::EnrollmentStub stub(ConnectAs("enroll"));
  const auto stream = stub.BulkEnroll(&context);
  v1::BulkEnrollRequest batch;
  v1::BulkEnrollResponse response;
  *batch.add_requests() = MakeOwnEnrollRequest("ann");
  ASSERT_TRUE(stream->Write(batch) && stream->Read(&response));
  RevokeIdentity("enroll");
  stream->WriteLast(batch, {});
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_EQ(stream->Finish().error_code(), grpc::PERMISSION_DENIED);
}

TEST_F(AccessControlTest, CertificateExpiryAppliesToOpenConnection) {
  StartNode();
  const ChannelPtr channel = ConnectAs("root", absl::Now() + absl::Seconds(4));
  ASSERT_OK(GetOwnGallery(channel));
  EXPECT_TRUE(WaitUntil([&] { return absl::IsUnauthenticated(GetOwnGallery(channel)); }));
  EXPECT_OK(GetOwnGallery(root_channel_));
}

TEST_F(AccessControlTest, CaRotationTakesEffectWithoutRestart) {
  StartNode();
  const auth::TlsFiles node_files =
      other_ca_.IssueCertificate("node", {"127.0.0.1"}, GetTestExpiry()).value();
  ASSERT_OK(node_files.Write(options_.tls_directory));
  trusted_cas_ = node_files.ca_certificates;
  const auth::TlsFiles client_files =
      other_ca_.IssueCertificate("root", {}, GetTestExpiry()).value();
  EXPECT_TRUE(WaitUntil([&] { return GetOwnGallery(ConnectWithCertificate(client_files)).ok(); }));
  EXPECT_THAT(GetOwnGallery(root_channel_), FailsWith("UNAUTHENTICATED"));
  EXPECT_THAT(GetOwnGallery(ConnectAs("root")), FailsWith("UNAVAILABLE"));
}

}  // namespace
}  // namespace whorl::server

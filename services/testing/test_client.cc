#include "services/testing/test_client.h"

#include <utility>

namespace whorl::test_support {

TestClient::TestClient(const std::string& address, absl::Duration timeout)
    : address_(address),
      timeout_(timeout),
      channel_(
          rpc::Transport().CreateChannel(address, rpc::Transport::ChannelType::kClientToNode)) {}

TestClient::TestClient(std::shared_ptr<grpc::Channel> channel) : channel_(std::move(channel)) {}

TestClient TestClient::WithTimeout(absl::Duration timeout) const {
  TestClient client = *this;
  client.timeout_ = timeout;
  return client;
}

absl::StatusOr<v1::EnrollResponse> TestClient::Enroll(const v1::EnrollRequest& request) const {
  return CallUnary(&rpc::EnrollmentStub::Enroll, request);
}

absl::StatusOr<v1::EraseSubjectResponse> TestClient::EraseSubject(
    const v1::EraseSubjectRequest& request) const {
  return CallUnary(&rpc::EnrollmentStub::EraseSubject, request);
}

absl::StatusOr<TestClient::SubjectIds> TestClient::FindMatchingIds(
    const v1::IdentifyRequest& request) const {
  ABSL_ASSIGN_OR_RETURN(const auto response, CallUnary(&rpc::SearchStub::Identify, request));
  SubjectIds ids;
  for (const v1::Candidate& candidate : response.candidates()) {
    if (candidate.matched()) ids.insert(candidate.subject_id());
  }
  return ids;
}

absl::StatusOr<TestClient::SubjectIds> TestClient::ListSubjectIds(int page_size) const {
  SubjectIds ids;
  v1::ListSubjectsRequest request;
  request.set_page_size(page_size);
  do {
    ABSL_ASSIGN_OR_RETURN(const auto page, CallUnary(&rpc::EnrollmentStub::ListSubjects, request));
    for (const v1::Subject& subject : page.subjects()) ids.insert(subject.subject_id());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return ids;
}

bool TestClient::IsPurged(std::string_view subject_id) const {
  v1::GetErasureRequest request;
  request.set_subject_id(subject_id);
  const auto erasure = CallUnary(&rpc::EnrollmentStub::GetErasure, request);
  return erasure.ok() && erasure->purged();
}

}  // namespace whorl::test_support

#pragma once

#include <absl/status/status_macros.h>
#include <absl/status/statusor.h>
#include <absl/time/clock.h>

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "services/common/rpc/status.h"
#include "services/common/rpc/stubs.h"
#include "services/common/rpc/transport.h"
#include "services/testing/test_requests.h"

namespace whorl::test_support {

// A blocking client of one server. Thread-safe.
class TestClient {
 public:
  using SubjectIds = std::set<std::string>;

  // Connects to `address` without TLS. `timeout` applies to each call.
  explicit TestClient(const std::string& address, absl::Duration timeout = kDefaultTimeout);
  explicit TestClient(std::shared_ptr<grpc::Channel> channel);

  // Returns a client that shares this one's channel and uses `timeout`.
  TestClient WithTimeout(absl::Duration timeout) const;

  const std::string& address() const { return address_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Calls the stub's `method`, such as &rpc::SearchStub::Identify.
  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> CallUnary(grpc::Status (Stub::*method)(grpc::ClientContext*,
                                                                  const Request&, Response*),
                                     const std::type_identity_t<Request>& request) const {
    Response response;
    grpc::ClientContext context;
    rpc::SetDeadline(context, absl::Now() + timeout_);
    ABSL_RETURN_IF_ERROR(
        rpc::FromGrpcStatus((Stub(channel_).*method)(&context, request, &response)));
    return response;
  }

  absl::StatusOr<v1::EnrollResponse> Enroll(const v1::EnrollRequest& request) const;
  absl::StatusOr<v1::EraseSubjectResponse> EraseSubject(
      const v1::EraseSubjectRequest& request) const;

  // Calls Identify and returns the IDs of the candidates that matched.
  absl::StatusOr<SubjectIds> FindMatchingIds(const v1::IdentifyRequest& request) const;

  // Returns the IDs of all subjects of the default gallery, from all pages.
  absl::StatusOr<SubjectIds> ListSubjectIds(int page_size = 1000) const;

  // Returns whether GetErasure succeeds and reports `subject_id` as purged.
  bool IsPurged(std::string_view subject_id) const;

 private:
  static constexpr absl::Duration kDefaultTimeout = absl::Seconds(60);

  std::string address_;
  absl::Duration timeout_ = kDefaultTimeout;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace whorl::test_support

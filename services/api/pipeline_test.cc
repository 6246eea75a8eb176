// The pipeline with fake handlers and no transport.

#include "services/api/pipeline.h"

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include "services/api/methods.h"
#include "services/common/auth/test_util.h"
#include "services/testing/error_matchers.h"
#include "storage/testing/test_files.h"
#include "whorl/v1/cluster.pb.h"
#include "whorl/v1/search.pb.h"

namespace whorl::api {
namespace {

using auth::ParseTextProto;
using test_support::FailsWith;
using testing::ElementsAre;

constexpr char kPipelinePolicy[] = R"(
    grant { identities: "client" roles: ["search", "enrol"] galleries: "own" calls_per_second: inf }
    grant { identities: "root" roles: "admin" galleries: "*" calls_per_second: inf }
    grant { identities: "limited" roles: "search" galleries: "own" calls_per_second: 0.001 })";

class PipelineTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(file::ReplaceFile(policy_path_, kPipelinePolicy));
    policy_store_ = auth::PolicyStore::Open(policy_path_).value();
    CreatePipeline(audit_path_);
    AddEnrollmentMethods({}, table_);
    AddSearchMethods({}, table_);
    AddClusterMethods({}, table_);
  }

  void CreatePipeline(const std::string& audit_path) {
    audit_log_ = auth::AuditLog::Open(audit_path).value();
    pipeline_ = std::make_unique<Pipeline>(
        table_, PipelineOptions{.policy_store = policy_store_.get(), .audit_log = audit_log_.get()},
        metrics_);
  }

  static IncomingCall MakeCall(const std::string& identity) {
    return {.peer_address = "peer", .authenticate = [identity] { return identity; }};
  }

  // Returns a copy of the real descriptor, whose handler the test must replace.
  template <typename Request>
  Method CopyMethod() const {
    return *table_.FindMethod(Request::descriptor());
  }

  // Invokes Verify with a handler that returns a non-match with score 12.
  absl::StatusOr<v1::VerifyResponse> Verify(IncomingCall call,
                                            RequestClass request_class = RequestClass::kSearch) {
    Method method = CopyMethod<v1::VerifyRequest>();
    method.request_class = request_class;
    method.unary_handler = [&](const base::RequestContext&, const Message&, Message& response) {
      ++handler_call_count_;
      response.CopyFrom(ParseTextProto<v1::VerifyResponse>("score: 12"));
      return absl::OkStatus();
    };
    v1::VerifyResponse response;
    ABSL_RETURN_IF_ERROR(pipeline_->InvokeUnary(
        call, method, ParseTextProto<v1::VerifyRequest>("gallery: 'own' subject_id: 'a'"),
        response));
    return response;
  }

  // Sends one BulkEnroll message to a handler that replies with `response_text`.
  absl::Status BulkEnroll(std::string_view request_text, std::string_view response_text) {
    Method method = CopyMethod<v1::BulkEnrollRequest>();
    method.bidi_stream_handler = [&](const base::RequestContext&, ReceiveFunction<Message> receive,
                                     SendFunction<Message> send) -> absl::Status {
      v1::BulkEnrollRequest request;
      ABSL_RETURN_IF_ERROR(receive(request).status());
      return send(ParseTextProto<v1::BulkEnrollResponse>(response_text));
    };
    const auto receive = [&](Message& request) -> absl::StatusOr<bool> {
      request.CopyFrom(ParseTextProto<v1::BulkEnrollRequest>(request_text));
      return true;
    };
    IncomingCall call = MakeCall("client");
    return pipeline_->InvokeBidiStream(call, method, receive,
                                       [](const Message&) { return absl::OkStatus(); });
  }

  // Returns "identity method galleries/subject outcome" for each audit record.
  std::vector<std::string> ReadAuditSummaries() const {
    std::vector<std::string> summaries;
    for (const AuditRecord& record : auth::ReadAuditRecords(audit_path_)) {
      summaries.push_back(absl::StrCat(record.identity(), " ", record.method(), " ",
                                       absl::StrJoin(record.galleries(), ","), "/",
                                       record.subject_id(), " ", record.outcome()));
    }
    return summaries;
  }

  double GetCounterValue(const std::string& name, const prometheus::Labels& labels) {
    return metrics_.AddCounterFamily(name, "").Add(labels).Value();
  }

  const storage_testing::TemporaryDirectory directory_;
  const std::string policy_path_ = directory_ / "policy", audit_path_ = directory_ / "audit";
  std::unique_ptr<auth::PolicyStore> policy_store_;
  std::unique_ptr<auth::AuditLog> audit_log_;
  telemetry::MetricRegistry metrics_;
  MethodTable table_;
  std::unique_ptr<Pipeline> pipeline_;
  int handler_call_count_ = 0;
};

TEST_F(PipelineTest, AllowedCallIsHandledAuditedAndCounted) {
  EXPECT_EQ(Verify(MakeCall("root")).value().score(), 12);
  EXPECT_THAT(ReadAuditSummaries(), ElementsAre("root Verify own/a NO_MATCH"));
  EXPECT_EQ(auth::ReadAuditRecords(audit_path_).at(0).peer(), "peer");
  EXPECT_EQ(
      GetCounterValue("calls_total", {{"method", "Verify"}, {"code", "OK"}, {"reason", "OK"}}), 1);
  EXPECT_EQ(GetCounterValue("decisions_total", {{"method", "Verify"}, {"result", "no_match"}}), 1);
}

TEST_F(PipelineTest, ResponseIsRedactedForCallerRoles) {
  EXPECT_EQ(Verify(MakeCall("client")).value().score(), 0);
}

TEST_F(PipelineTest, CallWithoutCredentialsIsUnauthenticated) {
  EXPECT_THAT(Verify({}), FailsWith("UNAUTHENTICATED"));
  EXPECT_EQ(handler_call_count_, 0);
  EXPECT_EQ(GetCounterValue("access_refusals_total", {{"cause", "certificate"}}), 1);
}

TEST_F(PipelineTest, DeniedCallIsAuditedAndNotHandled) {
  EXPECT_THAT(Verify(MakeCall("unknown")),
              auth::HasErrorMessage("(revoked, or not in the policy)"));
  EXPECT_EQ(handler_call_count_, 0);
  EXPECT_THAT(ReadAuditSummaries(), ElementsAre("unknown Verify own/a PERMISSION_DENIED"));
  EXPECT_EQ(GetCounterValue("access_refusals_total", {{"cause", "policy"}}), 1);
}

TEST_F(PipelineTest, RateLimitedCallIsNeitherHandledNorAudited) {
  ASSERT_OK(Verify(MakeCall("limited")));
  EXPECT_THAT(Verify(MakeCall("limited")), FailsWith("RATE_LIMITED"));
  EXPECT_EQ(handler_call_count_, 1);
  EXPECT_THAT(ReadAuditSummaries(), testing::SizeIs(1));
}

TEST_F(PipelineTest, InternalCallIsAuditedOnlyIfDenied) {
  EXPECT_OK(Verify(MakeCall("root"), RequestClass::kInternal));
  EXPECT_THAT(Verify(MakeCall("unknown"), RequestClass::kInternal), FailsWith("PERMISSION_DENIED"));
  EXPECT_THAT(ReadAuditSummaries(), ElementsAre("unknown Verify own/a PERMISSION_DENIED"));
}

TEST_F(PipelineTest, FailingAuditLogWithholdsResponseAndBlocksLaterHandlers) {
  CreatePipeline("/dev/full");
  EXPECT_THAT(Verify(MakeCall("root")), FailsWith("AUDIT_UNAVAILABLE"));
  EXPECT_THAT(Verify(MakeCall("root")), FailsWith("AUDIT_UNAVAILABLE"));
  EXPECT_EQ(handler_call_count_, 1);
}

TEST_F(PipelineTest, SaturatedRequestClassDoesNotBlockOtherClasses) {
  Method method = CopyMethod<v1::RestoreRequest>();
  int admitted_count = 0;
  const auto invoke_restore = [&] {
    IncomingCall call = MakeCall("root");
    v1::RestoreResponse response;
    return pipeline_->InvokeUnary(call, method, v1::RestoreRequest(), response);
  };
  // Each handler starts another call, until the limit is reached.
  method.unary_handler = [&](const base::RequestContext&, const Message&, Message&) {
    ++admitted_count;
    EXPECT_OK(Verify(MakeCall("root")));
    return invoke_restore();
  };
  EXPECT_THAT(invoke_restore(), FailsWith("OVERLOADED"));
  EXPECT_EQ(admitted_count, 32);
}

TEST_F(PipelineTest, ServerStreamIsAuditedFirstAndEndsOnRevocation) {
  Method method = CopyMethod<v1::BackupRequest>();
  method.server_stream_handler = [&](const base::RequestContext&, const Message&,
                                     SendFunction<Message> send) -> absl::Status {
    EXPECT_THAT(ReadAuditSummaries(), ElementsAre("root Backup / STARTED"));
    ABSL_RETURN_IF_ERROR(send(v1::BackupResponse()));
    EXPECT_OK(file::ReplaceFile(policy_path_, absl::StrCat(kPipelinePolicy, " revoked: 'root'")));
    EXPECT_OK(policy_store_->Reload());
    return send(v1::BackupResponse());
  };
  int response_count = 0;
  const auto count_response = [&](const Message&) {
    ++response_count;
    return absl::OkStatus();
  };
  IncomingCall call = MakeCall("root");
  EXPECT_THAT(pipeline_->InvokeServerStream(call, method, v1::BackupRequest(), count_response),
              FailsWith("PERMISSION_DENIED"));
  EXPECT_EQ(response_count, 1);
}

TEST_F(PipelineTest, BatchItemsAreAuditedAndCountedAsUnaryCalls) {
  EXPECT_OK(BulkEnroll(
      "requests {gallery: 'own' subject_id: 'a'} requests {gallery: 'own' subject_id: 'b'}",
      "results {response {outcome: OUTCOME_DUPLICATE}} "
      "results {error {code: 3 reason: ERROR_REASON_INVALID_FIELD}}"));
  EXPECT_THAT(ReadAuditSummaries(),
              ElementsAre("client BulkEnroll / STARTED", "client Enroll own/a DUPLICATE",
                          "client Enroll own/b INVALID_FIELD", "client BulkEnroll / OK"));
  EXPECT_EQ(GetCounterValue("enrollments_total", {{"outcome", "duplicate"}}), 1);
}

TEST_F(PipelineTest, OneDeniedBatchItemEndsStream) {
  EXPECT_THAT(BulkEnroll("requests {gallery: 'own'} requests {gallery: 'other'}", ""),
              FailsWith("PERMISSION_DENIED"));
  EXPECT_THAT(ReadAuditSummaries(),
              ElementsAre("client BulkEnroll / STARTED", "client BulkEnroll / PERMISSION_DENIED"));
}

// Has one method, whose descriptor sets only a handler, and no policy.
class TypedInvocationTest : public testing::Test {
 protected:
  TypedInvocationTest() { table_.Add(descriptor_); }

  const MethodDescriptor<v1::IdentifyRequest, v1::IdentifyResponse> descriptor_{
      .handler = [](const base::RequestContext& context,
                    const v1::IdentifyRequest&) -> absl::StatusOr<v1::IdentifyResponse> {
        ABSL_RETURN_IF_ERROR(context.CheckActive());
        v1::IdentifyResponse response;
        response.set_search_id(context.request_id);
        return response;
      }};
  telemetry::MetricRegistry metrics_;
  MethodTable table_;
  Pipeline pipeline_{table_, {}, metrics_};
};

TEST_F(TypedInvocationTest, ValidRequestIdReachesHandler) {
  IncomingCall call{.context = {.request_id = "a-1.b_2"}};
  EXPECT_EQ(pipeline_.Invoke<v1::IdentifyResponse>(call, v1::IdentifyRequest()).value().search_id(),
            "a-1.b_2");
}

TEST_F(TypedInvocationTest, InvalidRequestIdIsReplaced) {
  for (const std::string& request_id : {std::string(), std::string("a\nb"), std::string(65, 'a')}) {
    IncomingCall call{.context = {.request_id = request_id}};
    const auto response =
        pipeline_.Invoke<v1::IdentifyResponse>(call, v1::IdentifyRequest()).value();
    EXPECT_THAT(call.context.request_id, testing::MatchesRegex("[0-9a-f]{16}"));
    EXPECT_EQ(response.search_id(), call.context.request_id);
  }
}

TEST_F(TypedInvocationTest, CancellationReachesHandler) {
  IncomingCall call{.context = {.is_cancelled = [] { return true; }}};
  EXPECT_THAT(pipeline_.Invoke<v1::IdentifyResponse>(call, v1::IdentifyRequest()),
              FailsWith("CANCELLED"));
}

TEST_F(TypedInvocationTest, MethodWithoutDescriptorIsUnimplemented) {
  IncomingCall call;
  EXPECT_THAT(pipeline_.Invoke<v1::VerifyResponse>(call, v1::VerifyRequest()),
              FailsWith("UNIMPLEMENTED"));
  EXPECT_THAT(pipeline_.Invoke<v1::VerifyResponse>(call, v1::IdentifyRequest()),
              FailsWith("UNIMPLEMENTED"));
}

TEST_F(TypedInvocationTest, DescriptorWithoutRolesDeniesEveryCaller) {
  EXPECT_THAT(AuthorizeRequest({.roles_by_gallery = {{"*", 0xff}}}, *table_.methods().front(),
                               v1::IdentifyRequest(), nullptr),
              FailsWith("PERMISSION_DENIED"));
}

TEST_F(PipelineTest, CancellationAtDeadlineIsTimeoutThatNamesItsCause) {
  Method method = CopyMethod<v1::GetClusterStatusRequest>();
  method.unary_handler = [](const base::RequestContext& context, const Message&, Message&) {
    const base::ScopedSpan span(context.span, "Inspect", base::SpanKind::kClient, "worker:7420");
    absl::SleepFor(context.deadline - absl::Now() + absl::Milliseconds(1));
    return absl::CancelledError();
  };
  IncomingCall call = MakeCall("root");
  call.context.deadline = absl::Now() + absl::Milliseconds(10);
  v1::GetClusterStatusResponse response;
  EXPECT_THAT(pipeline_->InvokeUnary(call, method, v1::GetClusterStatusRequest(), response),
              storage_testing::HasError(absl::StatusCode::kDeadlineExceeded,
                                        "Inspect on worker worker:7420"));
}

}  // namespace
}  // namespace whorl::api

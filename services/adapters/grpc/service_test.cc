#include "services/adapters/grpc/service.h"

#include <grpcpp/impl/client_unary_call.h>
#include <gtest/gtest.h>

#include "services/common/base/errors.h"
#include "services/common/rpc/status.h"
#include "services/common/rpc/stubs.h"
#include "services/common/rpc/transport.h"

namespace whorl::grpc_adapter {
namespace {

// Returns the request ID. Fails if `top` is set, and reports a finite deadline as `truncated`.
absl::StatusOr<v1::IdentifyResponse> EchoContext(const base::RequestContext& context,
                                                 const v1::IdentifyRequest& request) {
  if (request.top() != 0)
    return base::WithSampleIndex(base::InvalidFieldError("top"), request.top());
  v1::IdentifyResponse response;
  response.set_search_id(context.request_id);
  response.set_truncated(context.deadline != absl::InfiniteFuture());
  return response;
}

absl::Status SendTwoChunks(const base::RequestContext&, const v1::BackupRequest&,
                           api::SendFunction<v1::BackupResponse> send) {
  for (const char* chunk : {"a", "b"}) {
    v1::BackupResponse response;
    response.set_chunk(chunk);
    ABSL_RETURN_IF_ERROR(send(response));
  }
  return absl::OkStatus();
}

// Replies to each message with one result per item.
absl::Status AcknowledgeItems(const base::RequestContext&,
                              api::ReceiveFunction<v1::BulkEnrollRequest> receive,
                              api::SendFunction<v1::BulkEnrollResponse> send) {
  for (v1::BulkEnrollRequest request; receive(request).value_or(false);) {
    v1::BulkEnrollResponse response;
    for (int i = 0; i < request.requests_size(); ++i) response.add_results();
    ABSL_RETURN_IF_ERROR(send(response));
  }
  return absl::OkStatus();
}

class GrpcAdapterTest : public testing::Test {
 protected:
  explicit GrpcAdapterTest(const IdleCallMonitor::Options& options = {}) : idle_monitor_(options) {
    table_.Add<v1::IdentifyRequest, v1::IdentifyResponse>({.handler = EchoContext});
    table_.Add<v1::BackupRequest, v1::BackupResponse>({.handler = SendTwoChunks});
    table_.Add<v1::BulkEnrollRequest, v1::BulkEnrollResponse>({.handler = AcknowledgeItems});
    services_ = MakeServices(pipeline_, /*tls=*/nullptr, idle_monitor_);
    grpc::ServerBuilder builder;
    int port = 0;
    rpc::Transport().AddListeningPort(builder, "127.0.0.1:0", port);
    for (const NamedService& service : services_) builder.RegisterService(service.service.get());
    server_ = builder.BuildAndStart();
    channel_ = rpc::Transport().CreateChannel(absl::StrCat("127.0.0.1:", port),
                                              rpc::Transport::ChannelType::kClientToNode);
  }

  absl::Status Identify(const v1::IdentifyRequest& request = {}) {
    return rpc::FromGrpcStatus(rpc::SearchStub(channel_).Identify(&context_, request, &response_));
  }

  std::string GetTrailer(const std::string& key) const {
    const auto trailer = context_.GetServerTrailingMetadata().find(key);
    if (trailer == context_.GetServerTrailingMetadata().end()) return "";
    return {trailer->second.data(), trailer->second.size()};
  }

  telemetry::MetricRegistry metrics_;
  api::MethodTable table_;
  api::Pipeline pipeline_{table_, {.request_memory_bytes = 1 << 20}, metrics_};
  IdleCallMonitor idle_monitor_;
  std::vector<NamedService> services_;
  std::unique_ptr<grpc::Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
  grpc::ClientContext context_;
  v1::IdentifyResponse response_;
};

TEST_F(GrpcAdapterTest, RequestIdAndDeadlineReachHandler) {
  rpc::PropagateContext({.deadline = absl::Now() + absl::Hours(1), .request_id = "id-1"}, context_);
  ASSERT_EQ(Identify(), absl::OkStatus());
  EXPECT_EQ(response_.search_id(), "id-1");
  EXPECT_TRUE(response_.truncated());
}

TEST_F(GrpcAdapterTest, CallWithoutHeadersGetsGeneratedIdAndNoDeadline) {
  ASSERT_EQ(Identify(), absl::OkStatus());
  EXPECT_EQ(response_.search_id().size(), 16u);
  EXPECT_EQ(GetTrailer(rpc::kRequestIdKey), response_.search_id());
  EXPECT_FALSE(response_.truncated());
}

TEST_F(GrpcAdapterTest, ErrorCarriesReasonAndSampleIndex) {
  v1::IdentifyRequest request;
  request.set_top(2);
  EXPECT_EQ(Identify(request), base::WithSampleIndex(base::InvalidFieldError("top"), 2));
  EXPECT_EQ(GetTrailer("whorl-reason"), "INVALID_FIELD");
}

TEST_F(GrpcAdapterTest, MalformedRequestIsRejected) {
  const grpc::Slice bytes(std::string("\xFF"));
  grpc::ByteBuffer response;
  const grpc::Status status = grpc::internal::BlockingUnaryCall(
      channel_.get(), {"/whorl.v1.SearchService/Identify", grpc::internal::RpcMethod::NORMAL_RPC},
      &context_, grpc::ByteBuffer(&bytes, 1), &response);
  EXPECT_EQ(status.error_code(), grpc::INTERNAL);
}

TEST_F(GrpcAdapterTest, MethodWithoutDescriptorIsUnimplemented) {
  v1::VerifyResponse response;
  EXPECT_EQ(rpc::SearchStub(channel_).Verify(&context_, {}, &response).error_code(),
            grpc::UNIMPLEMENTED);
}

TEST_F(GrpcAdapterTest, ServerStreamDeliversResponsesInOrder) {
  rpc::ClusterStub stub(channel_);
  const auto stream = stub.Backup(&context_, {});
  std::string chunks;
  for (v1::BackupResponse response; stream->Read(&response);) chunks += response.chunk();
  EXPECT_TRUE(stream->Finish().ok());
  EXPECT_EQ(chunks, "ab");
}

TEST_F(GrpcAdapterTest, BidiStreamAlternatesRequestsAndResponses) {
  rpc::EnrollmentStub stub(channel_);
  const auto stream = stub.BulkEnroll(&context_);
  v1::BulkEnrollRequest request;
  for (int item_count = 1; item_count <= 2; ++item_count) {
    request.add_requests();
    v1::BulkEnrollResponse response;
    ASSERT_TRUE(stream->Write(request) && stream->Read(&response));
    EXPECT_EQ(response.results_size(), item_count);
  }
  stream->WritesDone();
  EXPECT_TRUE(stream->Finish().ok());
}

TEST_F(GrpcAdapterTest, SmallRequestThatIsLargeWhenParsedIsRejected) {
  v1::IdentifyRequest request;
  for (int i = 0; i < 50'000; ++i) request.add_samples();
  EXPECT_EQ(base::GetErrorReason(Identify(request)), v1::ERROR_REASON_INVALID_FIELD);
}

TEST_F(GrpcAdapterTest, StreamReleasesMemoryOfAnsweredRequests) {
  rpc::EnrollmentStub stub(channel_);
  const auto stream = stub.BulkEnroll(&context_);
  v1::BulkEnrollRequest request;
  request.add_requests()->set_subject_id(std::string(300'000, 'x'));
  for (int i = 0; i < 5; ++i) {
    v1::BulkEnrollResponse response;
    ASSERT_TRUE(stream->Write(request) && stream->Read(&response));
  }
  stream->WritesDone();
  EXPECT_TRUE(stream->Finish().ok());
}

class IdleTimeoutTest : public GrpcAdapterTest {
 protected:
  IdleTimeoutTest() : GrpcAdapterTest({.idle_timeout = absl::Milliseconds(50)}) {}
};

TEST_F(IdleTimeoutTest, IdleStreamIsCancelled) {
  rpc::SetDeadline(context_, absl::Now() + absl::Seconds(30));
  EXPECT_EQ(rpc::EnrollmentStub(channel_).BulkEnroll(&context_)->Finish().error_code(),
            grpc::CANCELLED);
}

}  // namespace
}  // namespace whorl::grpc_adapter

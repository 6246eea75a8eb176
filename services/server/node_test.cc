#include "services/server/node.h"

#include <grpcpp/support/sync_stream.h>

#include <deque>

#include "services/server/test_node.h"
#include "services/testing/programs.h"

namespace whorl::server {
namespace {

using testing::HasSubstr;

class NodeTest : public StandaloneNodeTest {
 protected:
  // Returns the standard output of grpcurl for a command or a method name.
  std::string RunGrpcurl(const std::string& argument) const {
    const test_support::CommandResult result = test_support::RunCommand(
        {test_support::kGrpcurlProgram, "-plaintext", node_->address(), argument});
    EXPECT_EQ(result.exit_status, 0) << result.standard_error;
    return result.standard_output;
  }
};

TEST_F(NodeTest, ListensOnLoopbackByDefault) {
  EXPECT_THAT(node_->address(), testing::StartsWith("127.0.0.1:"));
}

TEST_F(NodeTest, StandaloneNodeReflectsOnlyPublicServices) {
  const std::string services = RunGrpcurl("list");
  EXPECT_THAT(services, HasSubstr("whorl.v1.SearchService"));
  EXPECT_THAT(services, testing::Not(HasSubstr("whorl.internal")));
}

TEST_F(NodeTest, HealthCheckReportsServing) {
  EXPECT_THAT(RunGrpcurl("grpc.health.v1.Health.Check"), HasSubstr("\"SERVING\""));
}

TEST_F(NodeTest, SecondNodeCannotOpenSameDataDirectory) {
  EXPECT_THAT(Node::Start(options_).status().message(), HasSubstr("in use"));
}

TEST_F(NodeTest, SecondNodeCannotBindSamePort) {
  EXPECT_THAT(
      Node::Start({.listen_address = node_->address(), .data_directory = directory_ / "other"})
          .status()
          .message(),
      HasSubstr("cannot listen"));
}

class IdleStreamTest : public StandaloneNodeTest {
 protected:
  ~IdleStreamTest() override {
    for (grpc::ClientContext& context : contexts_) context.TryCancel();
  }

  // Opens calls of the method `path` on the client's connection, and sends no message.
  void OpenIdleStreams(const char* path, int stream_count) {
    using grpc::internal::RpcMethod;
    for (int i = 0; i < stream_count; ++i) {
      grpc::ClientContext& context = contexts_.emplace_back();
      streams_.emplace_back(
          grpc::internal::ClientReaderWriterFactory<grpc::ByteBuffer, grpc::ByteBuffer>::Create(
              client_.channel().get(), {path, RpcMethod::BIDI_STREAMING}, &context));
    }
  }

  std::deque<grpc::ClientContext> contexts_;
  std::vector<std::unique_ptr<grpc::ClientReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer>>>
      streams_;
};

TEST_F(IdleStreamTest, ReflectionStreamsDoNotBlockCalls) {
  OpenIdleStreams("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", 2100);
  EXPECT_OK(client_.ListSubjectIds());
}

TEST_F(IdleStreamTest, UnaryCallsWithoutRequestDoNotBlockCalls) {
  OpenIdleStreams("/whorl.v1.SearchService/Identify", 2100);
  EXPECT_OK(client_.ListSubjectIds());
}

TEST_F(IdleStreamTest, BulkEnrollStreamsDoNotBlockBackup) {
  OpenIdleStreams("/whorl.v1.EnrollmentService/BulkEnroll", 64);
  ASSERT_OK(client_.ListSubjectIds());
  grpc::ClientContext context;
  const auto backup = rpc::ClusterStub(client_.channel()).Backup(&context, {});
  for (v1::BackupResponse response; backup->Read(&response);) {
  }
  EXPECT_OK(rpc::FromGrpcStatus(backup->Finish()));
}

}  // namespace
}  // namespace whorl::server

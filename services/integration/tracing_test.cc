// Tests the traces that the processes of a cluster export.

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <map>

#include "services/server/otlp_exporter.h"
#include "services/testing/error_matchers.h"
#include "services/testing/test_cluster.h"
#include "storage/testing/wait_until.h"

namespace whorl::integration {
namespace {

namespace otlp = server::otlp;

// Keeps the spans of one trace.
class FakeCollector : public otlp::TraceService::Service {
 public:
  static constexpr char kTraceId[] = "0123456789abcdef0123456789abcdef";
  static constexpr char kCallerSpanId[] = "00000000000000aa";

  // Returns the names from the caller's span down to each span, such as "/Enroll/extract".
  std::set<std::string> ListSpanPaths() const {
    const absl::MutexLock lock(mutex_);
    std::set<std::string> paths;
    for (const auto& [id, span] : spans_) {
      std::string path, ancestor_id = id;
      for (; spans_.contains(ancestor_id); ancestor_id = spans_.at(ancestor_id).parent_span_id()) {
        path.insert(0, "/" + spans_.at(ancestor_id).name());
      }
      if (absl::BytesToHexString(ancestor_id) == kCallerSpanId) paths.insert(path);
    }
    return paths;
  }

 private:
  grpc::Status Export(grpc::ServerContext*, const otlp::ExportTraceServiceRequest* request,
                      otlp::ExportTraceServiceResponse*) override {
    const absl::MutexLock lock(mutex_);
    for (const otlp::Span& span : request->resource_spans(0).scope_spans(0).spans()) {
      if (absl::BytesToHexString(span.trace_id()) == kTraceId) spans_[span.span_id()] = span;
    }
    return grpc::Status::OK;
  }

  mutable absl::Mutex mutex_;
  std::map<std::string, otlp::Span> spans_ ABSL_GUARDED_BY(mutex_);
};

TEST(TracingTest, CallersTraceReachesEveryReplica) {
  FakeCollector collector;
  grpc::ServerBuilder builder;
  int port = 0;
  rpc::Transport().AddListeningPort(builder, "127.0.0.1:0", port);
  const auto collector_server = builder.RegisterService(&collector).BuildAndStart();
  const std::string flag = absl::StrCat("--otlp-endpoint=127.0.0.1:", port);
  test_support::TestCluster cluster(
      {.worker_count = 2, .shard_count = 1, .replica_count = 2, .worker_flags = {flag}});
  cluster.gateways[0].command.push_back(flag);
  cluster.gateways[0].Start();
  ASSERT_OK(cluster.WaitUntilHealthy());

  grpc::ClientContext context;
  context.AddMetadata(rpc::kTraceparentKey, absl::StrCat("00-", FakeCollector::kTraceId, "-",
                                                         FakeCollector::kCallerSpanId, "-01"));
  v1::EnrollResponse response;
  ASSERT_TRUE(
      rpc::EnrollmentStub(cluster.MakeClient().channel())
          .Enroll(&context,
                  test_support::MakeEnrollRequest("a", test_support::MakeSyntheticSamples(1)),
                  &response)
          .ok());
  EXPECT_TRUE(storage_testing::WaitUntil([&] {
    return collector.ListSpanPaths().contains("/Enroll/Write/Write/commit/Replicate");
  })) << testing::PrintToString(collector.ListSpanPaths());
  EXPECT_THAT(collector.ListSpanPaths(), testing::Contains("/Enroll/extract"));
}

}  // namespace
}  // namespace whorl::integration

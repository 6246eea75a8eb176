#include "services/cluster/routing/router.h"

#include <absl/strings/str_format.h>
#include <gtest/gtest.h>

#include "services/cluster/routing/fake_cluster.h"
#include "services/cluster/routing/write_retry_policy.h"
#include "services/common/base/errors.h"

namespace whorl::routing {
namespace {

TEST(RouterTest, WriteIsRetriedWhileShardIsUnavailable) {
  FakeCluster cluster;
  int attempt_count = 0;
  cluster.apply_operation = [&](const pb::Operation&) {
    return ++attempt_count < 3 ? subjects::MakeErrorResult(base::ShardUnavailableError("failover"))
                               : pb::OperationResult();
  };
  EXPECT_TRUE(cluster.router().WriteOne({}, {}).ok());
  EXPECT_EQ(attempt_count, 3);
}

TEST(RouterTest, WriteIsNotRetriedIfItCannotYieldItsSlot) {
  FakeCluster cluster;
  int attempt_count = 0;
  cluster.apply_operation = [&](const pb::Operation&) {
    ++attempt_count;
    return subjects::MakeErrorResult(base::ShardUnavailableError("failover"));
  };
  EXPECT_FALSE(cluster.router().WriteOne({.yield_slot = [] { return false; }}, {}).ok());
  EXPECT_EQ(attempt_count, 1);
}

TEST(RouterTest, OnlyWritesToFailedShardAreShed) {
  FakeCluster cluster(/*shard_count=*/2);
  cluster.AddRemotePrimary(/*shard_index=*/0, "127.0.0.1:0", /*has_lease=*/false);
  std::vector<pb::Operation> operations(2);
  for (const int i : {0, 1}) operations[i].mutable_barrier()->set_shard(i);
  const auto results = cluster.router().Write({.yield_slot = [] { return false; }}, operations);
  EXPECT_TRUE(results[0].error().message().contains("too many writes"));
  EXPECT_FALSE(results[1].has_error());
}

TEST(RouterTest, RejectedWriteIsNotRetried) {
  FakeCluster cluster;
  int attempt_count = 0;
  cluster.apply_operation = [&](const pb::Operation&) {
    ++attempt_count;
    return subjects::MakeErrorResult(subjects::SubjectNotFoundError("alice"));
  };
  EXPECT_EQ(base::GetErrorReason(cluster.router().WriteOne({}, {}).status()),
            v1::ERROR_REASON_SUBJECT_NOT_FOUND);
  EXPECT_EQ(attempt_count, 1);
}

TEST(RouterTest, WriteCancelledJustBeforeItsDeadlineFails) {
  FakeCluster cluster;
  cluster.workers().set_local(nullptr);
  base::RequestContext context{.deadline = absl::Now() + absl::Milliseconds(50)};
  context.is_cancelled = [&] {
    absl::SleepFor(context.deadline - absl::Now());
    return true;
  };
  EXPECT_FALSE(cluster.router().WriteOne(context, {}).ok());
}

TEST(RouterTest, ListSubjectsIsCompleteWhenOneShardHasAllSubjects) {
  FakeCluster cluster(/*shard_count=*/8);
  cluster.run_query = [](uint32_t shard_index, const pb::Query& query) {
    pb::QueryResult result;
    for (int i = 0; shard_index == 3 && result.subjects_size() < query.list().limit(); ++i) {
      const std::string subject_id = absl::StrFormat("%04d", i);
      if (subject_id > query.list().after_subject_id())
        result.add_subjects()->mutable_record()->set_subject_id(subject_id);
    }
    return result;
  };
  const auto records = cluster.router().ListSubjects({}, 1, "0009", 100).value();
  ASSERT_EQ(records.size(), 100u);
  EXPECT_EQ(records.front().subject_id(), "0010");
  EXPECT_EQ(records.back().subject_id(), "0109");
}

TEST(WriteRetryPolicyTest, BackoffDoublesUpToItsMaximum) {
  WriteRetryPolicy policy(absl::InfiniteFuture());
  for (const int milliseconds : {5, 10, 20, 40, 80, 100, 100}) {
    EXPECT_EQ(policy.GetNextBackoff(absl::Time()), absl::Milliseconds(milliseconds));
  }
}

TEST(WriteRetryPolicyTest, StopsBeforeDeadline) {
  EXPECT_FALSE(WriteRetryPolicy(absl::Time() + absl::Milliseconds(9)).GetNextBackoff(absl::Time()));
}

// A worker whose reads never return, although its connection stays alive.
class StalledWorkerService : public pb::WorkerService::Service {
  grpc::Status Read(grpc::ServerContext* context, const pb::ReadRequest*,
                    pb::ReadResponse*) override {
    while (!context->IsCancelled()) absl::SleepFor(absl::Milliseconds(5));
    return grpc::Status::CANCELLED;
  }
};

TEST(RouterTest, ReadIsHedgedWhenPrimaryStalls) {
  StalledWorkerService service;
  grpc::ServerBuilder builder;
  int port = 0;
  rpc::Transport().AddListeningPort(builder, "127.0.0.1:0", port);
  const auto server = builder.RegisterService(&service).BuildAndStart();
  FakeCluster cluster;
  cluster.AddRemotePrimary(/*shard_index=*/0, absl::StrCat("127.0.0.1:", port), /*has_lease=*/true);
  EXPECT_EQ(cluster.router().Read({.deadline = absl::Now() + absl::Seconds(20)}, {}).status(),
            absl::OkStatus());
}

}  // namespace
}  // namespace whorl::routing

#include "services/cluster/routing/linearizable_read.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "services/common/base/errors.h"

namespace whorl::routing {
namespace {

pb::Placement MakePlacement(uint64_t epoch, const std::vector<std::string>& workers) {
  pb::Placement placement;
  placement.set_epoch(epoch);
  placement.set_primary(workers.front());
  for (const std::string& worker : workers) placement.add_in_sync()->set_worker(worker);
  return placement;
}

pb::ReadResponse MakeConfirmingResponse() {
  pb::ReadResponse response;
  response.add_parts()->set_confirmed(true);
  response.mutable_parts(0)->mutable_result();
  return response;
}

// A read of one shard with the primary "a" and the replica "b".
class LinearizableReadTest : public ::testing::Test {
 protected:
  const pb::Placement placement_ = MakePlacement(1, {"a", "b"});
  LinearizableRead read_{std::array{&placement_}};
};

TEST_F(LinearizableReadTest, CompletesOnlyAfterEveryReplicaConfirms) {
  const auto requests = read_.PlanRequests({});
  ASSERT_EQ(requests.size(), 2u);
  read_.OnResponse(requests[0], MakeConfirmingResponse());
  EXPECT_FALSE(read_.IsDone());
  read_.OnResponse(requests[1], MakeConfirmingResponse());
  EXPECT_TRUE(read_.IsDone());
}

TEST_F(LinearizableReadTest, QueryAvoidsSuspect) {
  const auto requests = read_.PlanRequests({"a"});
  EXPECT_FALSE(requests.at(0).parts(0).run_query());
  EXPECT_TRUE(requests.at(1).parts(0).run_query());
}

TEST_F(LinearizableReadTest, QueryFailsOverToOtherReplica) {
  read_.OnResponse(read_.PlanRequests({}).at(0), base::ShardUnavailableError("unreachable"));
  const auto requests = read_.PlanRequests({});
  ASSERT_EQ(requests.size(), 1u);
  EXPECT_EQ(requests[0].worker(), "b");
}

TEST_F(LinearizableReadTest, EtcdReplacesMissingConfirmation) {
  read_.OnResponse(read_.PlanRequests({}).at(0), MakeConfirmingResponse());
  EXPECT_FALSE(read_.ScheduleValidation({.has_pending_requests = true, .expects_response = true}));
  EXPECT_TRUE(read_.ScheduleValidation(
      {.has_pending_requests = true, .expects_response = true, .confirmations_overdue = true}));
  read_.OnPlacementsValidated({&placement_, 1});
  EXPECT_TRUE(read_.IsDone());
}

TEST_F(LinearizableReadTest, ResultOfRemovedReplicaIsDiscarded) {
  read_.OnResponse(read_.PlanRequests({}).at(0), MakeConfirmingResponse());
  read_.OnPlacementsValidated(std::array{MakePlacement(2, {"b", "c"})});
  const LinearizableRead::Result result = std::move(read_).TakeResult();
  EXPECT_THAT(result.missing_shards, ::testing::ElementsAre(0u));
  EXPECT_TRUE(absl::IsUnavailable(result.first_error));
}

TEST_F(LinearizableReadTest, QueryOfUnresponsiveWorkerIsHedged) {
  read_.PlanRequests({});
  EXPECT_TRUE(read_.PlanRequests({}).empty());
  read_.OnWorkerUnresponsive("a");
  const auto requests = read_.PlanRequests({});
  ASSERT_EQ(requests.size(), 1u);
  EXPECT_EQ(requests[0].worker(), "b");
  read_.OnResponse(requests[0], MakeConfirmingResponse());
  EXPECT_TRUE(read_.IsStalled());
  read_.OnPlacementsValidated({&placement_, 1});
  EXPECT_TRUE(read_.IsDone());
}

TEST_F(LinearizableReadTest, HedgedQueryMayStillProvideResult) {
  const auto requests = read_.PlanRequests({});
  read_.OnWorkerUnresponsive("a");
  read_.PlanRequests({});
  for (const auto& request : requests) read_.OnResponse(request, MakeConfirmingResponse());
  EXPECT_TRUE(read_.IsDone());
}

}  // namespace
}  // namespace whorl::routing

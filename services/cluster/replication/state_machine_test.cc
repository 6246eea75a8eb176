#include "services/cluster/replication/state_machine.h"

#include <gtest/gtest.h>

#include "services/cluster/replication/batches.h"
#include "services/cluster/replication/memory_replica_store.h"

namespace whorl::replication {
namespace {

// An environment that delivers no message.
struct DisconnectedEnvironment : Environment {
  absl::Time Now() override { return now; }
  uint64_t GenerateRandomId() override { return 1; }
  void Send(uint64_t, pb::ReplicateRequest, const std::string&) override {}
  void CompareAndSwap(const pb::Placement&, const pb::Placement& proposed) override {
    proposals.push_back(proposed);
  }

  absl::Time now;
  std::vector<pb::Placement> proposals;
};

// A replica at epoch 2 of a shard with the primary "a" and the other replicas "b" and "c".
class ReplicationTest : public ::testing::Test {
 protected:
  void SetUp() override {
    placement_.set_epoch(2);
    placement_.set_primary("a");
    for (const char* worker : {"a", "b", "c"}) {
      pb::Replica& replica = *placement_.add_in_sync();
      replica.set_worker(worker);
      replica.set_incarnation(1);
    }
    pb::ReplicaState state;
    state.set_incarnation(1);
    state.set_loaded(true);
    *state.mutable_placement() = placement_;
    store_.should_fail = [] { return false; };
    ASSERT_TRUE(store_.Reset(state).ok());
  }

  pb::ReplicateRequest MakeAppend(uint64_t epoch, uint64_t sequence) const {
    pb::ReplicateRequest request;
    *request.mutable_placement() = placement_;
    request.mutable_placement()->set_epoch(epoch);
    request.mutable_append()->set_sequence(sequence);
    request.mutable_append()->mutable_batch()->set_sequence(sequence);
    return request;
  }

  // Returns a primary whose peers have not responded for one minute.
  std::unique_ptr<Primary> MakeIsolatedPrimary() {
    auto primary = std::make_unique<Primary>(store_, environment_, hints_, ReplicationLimits(),
                                             /*restarted=*/false);
    EXPECT_TRUE(primary->Advance().ok());
    environment_.now += absl::Minutes(1);
    return primary;
  }

  pb::Placement placement_;
  MemoryReplicaStore store_;
  DisconnectedEnvironment environment_;
  PlacementHints hints_{.replica_count = 3};
};

TEST_F(ReplicationTest, ReplicaStoresNextBatch) {
  ReplicationStateMachine replica("b", 0, store_, environment_);
  EXPECT_TRUE(replica.HandleRequest(MakeAppend(2, 1)).value().accepted());
  EXPECT_EQ(store_.state().tail().sequence(), 1u);
}

TEST_F(ReplicationTest, ReplicaRejectsBatchOfOlderEpoch) {
  ReplicationStateMachine replica("b", 0, store_, environment_);
  const pb::ReplicateResponse response = replica.HandleRequest(MakeAppend(1, 1)).value();
  EXPECT_FALSE(response.accepted());
  EXPECT_EQ(response.placement().epoch(), 2u);
  EXPECT_EQ(store_.state().tail().sequence(), 0u);
}

TEST_F(ReplicationTest, SequenceGapMarksReplicaCorrupt) {
  ReplicationStateMachine replica("b", 0, store_, environment_);
  EXPECT_FALSE(replica.HandleRequest(MakeAppend(2, 2)).value().accepted());
  EXPECT_TRUE(absl::IsDataLoss(store_.health()));
}

TEST_F(ReplicationTest, ReplicaProposesItselfAfterFailureTimeout) {
  ReplicationStateMachine replica("b", 0, store_, environment_);
  environment_.now += kFailureTimeout - absl::Seconds(1);
  replica.Advance();
  EXPECT_TRUE(environment_.proposals.empty());
  environment_.now += absl::Seconds(1);
  replica.Advance();
  ASSERT_EQ(environment_.proposals.size(), 1u);
  EXPECT_EQ(environment_.proposals[0].primary(), "b");
  EXPECT_EQ(environment_.proposals[0].epoch(), 3u);
  EXPECT_FALSE(CanConfirmEpoch(store_.state(), 1, 2));
}

TEST_F(ReplicationTest, RemovalIsAppliedOnlyByNextBatch) {
  pb::Batch batch;
  pb::SubjectChange& change = *batch.add_changes();
  change.mutable_record()->set_subject_id("alice");
  change.mutable_record()->add_erased_uids(1);
  change.set_removes_encounter(true);
  ASSERT_TRUE(ApplyBatch(store_, batch).ok());
  EXPECT_TRUE(store_.subjects().empty());
  ASSERT_TRUE(ApplyBatch(store_, {}).ok());
  EXPECT_EQ(store_.subjects().size(), 1u);
}

// Otherwise every read would need etcd to validate the placement.
TEST_F(ReplicationTest, IdlePrimaryRemovesFailedReplica) {
  EXPECT_EQ(MakeIsolatedPrimary()->ComputeNextPlacement().value_or(placement_).in_sync_size(), 2);
}

TEST_F(ReplicationTest, RemovedReplicaRetainsRecordsWhileItIsTarget) {
  ReplicationStateMachine replica("c", 0, store_, environment_);
  placement_.set_epoch(3);
  placement_.mutable_in_sync()->RemoveLast();
  replica.ApplyPlacement(placement_);
  replica.SetHints({.replica_count = 3, .target_workers = {"a", "b", "c"}});
  replica.Advance();
  EXPECT_TRUE(store_.state().retains_records());
  EXPECT_FALSE(CanServeReads(store_.state(), 1));
  replica.SetHints({.replica_count = 3, .target_workers = {"a", "b", "d"}});
  replica.Advance();
  EXPECT_EQ(store_.state().incarnation(), 0u);
}

TEST_F(ReplicationTest, PrimaryRemovesRestartingReplicaThatBlocksWrite) {
  hints_.target_workers = {"a", "b", "c"};
  const auto primary = MakeIsolatedPrimary();
  primary->SubmitWrite({.done = [](const auto&) {}});
  EXPECT_EQ(primary->ComputeNextPlacement().value_or(placement_).in_sync_size(), 2);
}

TEST_F(ReplicationTest, SuspectTimeoutStartsWhenHeartbeatsBecomeFrequent) {
  ReplicationStateMachine replica("b", 0, store_, environment_);
  replica.SetHints({.replica_count = 3, .heartbeat_interval = absl::Seconds(4)});
  environment_.now += absl::Seconds(3);
  replica.SetHints({.replica_count = 3, .lease_expired_workers = {"a"}});
  replica.Advance();
  EXPECT_TRUE(environment_.proposals.empty());
  environment_.now += kSuspectTimeout;
  replica.Advance();
  EXPECT_EQ(environment_.proposals.size(), 1u);
}

TEST_F(ReplicationTest, UnwritableReplicaIsDeletedOnlyOnceItIsRemoved) {
  ReplicationStateMachine replica("c", 0, store_, environment_);
  store_.should_fail = [] { return true; };
  ASSERT_FALSE(replica.HandleRequest(MakeAppend(2, 1)).ok());
  placement_.set_epoch(3);
  replica.ApplyPlacement(placement_);
  EXPECT_EQ(store_.state().incarnation(), 1u);
  placement_.set_epoch(4);
  placement_.mutable_in_sync()->RemoveLast();
  replica.ApplyPlacement(placement_);
  EXPECT_EQ(store_.state().incarnation(), 0u);
}

TEST_F(ReplicationTest, OnlyLaterConfigurationRemovesSeal) {
  pb::ReplicaState state = store_.state();
  state.mutable_placement()->set_seal_version(5);
  ASSERT_TRUE(store_.Write({}, state).ok());
  EXPECT_FALSE(CanConfirmEpoch(state, 1, 2));
  const Primary primary(store_, environment_, hints_, {}, /*restarted=*/false);
  hints_.config_version = 4;
  EXPECT_FALSE(primary.ComputeNextPlacement());
  hints_.config_version = 6;
  EXPECT_EQ(primary.ComputeNextPlacement().value_or(state.placement()).seal_version(), 0u);
}

}  // namespace
}  // namespace whorl::replication

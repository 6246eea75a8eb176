#include "services/cluster/replication/state_transfer.h"

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <array>

#include "services/cluster/replication/memory_replica_store.h"
#include "services/cluster/replication/state_machine.h"

namespace whorl::replication {
namespace {

// A primary's store and a joining replica, which both start with the same 100 records.
class StateTransferTest : public testing::Test, private Environment {
 protected:
  static constexpr int kChunkSubjectCount = 8;

  StateTransferTest() {
    pb::ReplicaState state;
    state.set_incarnation(1);
    for (MemoryReplicaStore* store : {&primary_store_, &replica_store_}) {
      store->should_fail = [] { return false; };
      EXPECT_TRUE(store->Reset(state).ok());
      for (int i = 100; i < 200; ++i) WriteRecord(*store, i, /*version=*/1);
    }
  }

  // Version 0 deletes the record.
  static void WriteRecord(MemoryReplicaStore& store, int subject_number, uint64_t version) {
    pb::SubjectChange change;
    change.mutable_record()->set_subject_id(absl::StrCat(subject_number));
    if (version != 0) change.mutable_record()->add_erased_uids(version);
    EXPECT_TRUE(store.Write(std::array<const pb::SubjectChange*, 1>{&change}, store.state()).ok());
  }

  // Delivers each chunk twice, and returns the number of records sent.
  int RunTransfer(bool primary_compares_records) {
    ReplicationStateMachine replica("b", 0, replica_store_, *this,
                                    {.max_chunk_subjects = kChunkSubjectCount});
    pb::ReplicateRequest request;
    request.mutable_placement()->set_epoch(1);
    request.mutable_placement()->set_joining("b");
    int record_count = 0;
    for (StateTransfer transfer(kChunkSubjectCount); !transfer.is_complete();) {
      *request.mutable_chunk() = transfer.GetCurrentChunk(primary_store_).value();
      record_count += request.chunk().changes_size();
      EXPECT_TRUE(replica.HandleRequest(request).value().accepted());
      pb::ReplicateResponse response = replica.HandleRequest(request).value();
      if (!primary_compares_records) response.clear_retains_records();
      transfer.OnAcknowledged(response);
    }
    return record_count;
  }

  static std::string SerializeStore(const MemoryReplicaStore& store) {
    std::string bytes;
    for (const auto& [key, subject] : store.subjects()) bytes += subject.SerializeAsString();
    return bytes;
  }

  MemoryReplicaStore primary_store_, replica_store_;

 private:
  absl::Time Now() override { return {}; }
  uint64_t GenerateRandomId() override { return 2; }
  void Send(uint64_t, pb::ReplicateRequest, const std::string&) override {}
  void CompareAndSwap(const pb::Placement&, const pb::Placement&) override {}
};

TEST_F(StateTransferTest, SendsOnlyRecordsThatDiffer) {
  WriteRecord(primary_store_, 120, /*version=*/2);
  WriteRecord(primary_store_, 300, /*version=*/1);
  WriteRecord(replica_store_, 150, /*version=*/3);  // A write that was never committed.
  EXPECT_EQ(RunTransfer(/*primary_compares_records=*/true), 3);
  EXPECT_EQ(SerializeStore(replica_store_), SerializeStore(primary_store_));
}

TEST_F(StateTransferTest, DeletesRecordsThatPrimaryLacks) {
  for (int i = 110; i < 195; ++i) WriteRecord(primary_store_, i, /*version=*/0);
  WriteRecord(replica_store_, 300, /*version=*/1);
  EXPECT_EQ(RunTransfer(/*primary_compares_records=*/true), 0);
  EXPECT_EQ(SerializeStore(replica_store_), SerializeStore(primary_store_));
}

TEST_F(StateTransferTest, FullTransferReplacesRetainedRecords) {
  WriteRecord(primary_store_, 120, /*version=*/0);
  EXPECT_EQ(RunTransfer(/*primary_compares_records=*/false), 99);
  EXPECT_EQ(SerializeStore(replica_store_), SerializeStore(primary_store_));
}

}  // namespace
}  // namespace whorl::replication

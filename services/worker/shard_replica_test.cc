#include "services/worker/shard_replica.h"

#include "services/worker/replica_fixture.h"

namespace whorl::worker {
namespace {

using absl::StatusCode;
using storage_testing::HasError;

TEST_F(ShardReplicaTest, WriteComputesMissingIndexEntry) {
  AddSubject("a", 1);
  const auto subject = replica_.ReadSubject(shard::MakeSubjectKey(kGalleryId, "a")).value();
  EXPECT_FALSE(subject.data(0).index_entry().empty());
  EXPECT_EQ(replica_.GetView().data->GetIndexSizes()[kGalleryId].print_count, 1);
}

TEST_F(ShardReplicaTest, ReopenedDataIsPublishedOnlyAfterLoading) {
  AddSubject("a", 1);
  ASSERT_OK(replica_.Open());
  EXPECT_EQ(replica_.GetView().data, nullptr);
  replica_.LoadIndexes({});
  EXPECT_EQ(replica_.GetView().data->GetIndexSizes()[kGalleryId].subject_count, 1);
}

TEST_F(ShardReplicaTest, DataLossOnReadStopsReadsAndWrites) {
  replica_.RecordReadStatus(absl::DataLossError("injected"));
  EXPECT_EQ(replica_.GetView().data, nullptr);
  EXPECT_THAT(EraseSubject("a"), HasError(StatusCode::kDataLoss, "injected"));
}

TEST_F(ShardReplicaTest, OtherReadErrorsDoNotAffectHealth) {
  replica_.RecordReadStatus(absl::CancelledError());
  EXPECT_OK(replica_.health());
}

TEST_F(ShardReplicaTest, ResetReplacesCorruptReplicaWithEmptyOne) {
  AddSubject("a", 1);
  replica_.MarkCorrupt("injected");
  ASSERT_OK(replica_.Reset(state_));
  EXPECT_OK(replica_.health());
  EXPECT_THAT(replica_.ListKeys("", 10).value(), testing::IsEmpty());
}

TEST_F(ShardReplicaTest, ResetWithoutIncarnationDeletesFiles) {
  ASSERT_OK(replica_.Reset({}));
  EXPECT_FALSE(replica_.GetView().has_files);
  EXPECT_TRUE(std::filesystem::is_empty(root_.path()));
}

TEST_F(ShardReplicaTest, CommitOfPendingSubjectDoesNotUpdateIndex) {
  pb::SubjectChange change;
  pb::SubjectRecord& record = *change.mutable_record();
  record = shard::MakeEmptyRecord(shard::MakeSubjectKey(kGalleryId, "a"));
  record.mutable_pending()->mutable_encounter()->set_uid(kEncounterUid);
  for (const char* name : {"a", "b", "c", "d"})
    (*record.mutable_pending()->mutable_attributes())[name] = "1";
  change.add_data()->set_uid(kEncounterUid);
  change.mutable_data(0)->add_templates(test_support::MakeSyntheticSamples(1)[0].whorl_template());
  ASSERT_OK(WriteChange(change));
  const std::shared_ptr<ReplicaData> data = replica_.GetView().data;
  const auto pending_snapshot = data->GetSnapshot(kGalleryId);
  EXPECT_EQ(data->GetPendingKeys().size(), 1u);

  *record.add_encounters() = record.pending().encounter();
  *record.mutable_attributes() = record.pending().attributes();
  record.clear_pending();
  ASSERT_OK(WriteChange(change));
  EXPECT_EQ(data->GetSnapshot(kGalleryId), pending_snapshot);
  EXPECT_TRUE(data->GetPendingKeys().empty());
  ASSERT_OK(EraseSubject("a"));
  EXPECT_EQ(data->GetIndexSizes().at(kGalleryId).subject_count, 0);
}

}  // namespace
}  // namespace whorl::worker

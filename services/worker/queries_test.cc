#include "services/worker/queries.h"

#include "services/worker/replica_fixture.h"

namespace whorl::worker {
namespace {

using testing::ElementsAre;

class QueryTest : public ShardReplicaTest {
 protected:
  std::vector<std::string> QuerySubjectIds(const pb::Query& query) const {
    const pb::QueryResult result = ExecuteQuery(*replica_.GetView().data, query).value();
    std::vector<std::string> ids;
    for (const auto& subject : result.subjects()) ids.push_back(subject.record().subject_id());
    return ids;
  }
};

TEST_F(QueryTest, ListSkipsTombstonesAndRespectsPageBounds) {
  for (const char* subject_id : {"a", "b", "c", "d", "e"}) AddSubject(subject_id, 1);
  ASSERT_OK(EraseSubject("c"));
  pb::Query query;
  query.mutable_list()->set_gallery_id(kGalleryId);
  query.mutable_list()->set_after_subject_id("a");
  query.mutable_list()->set_limit(2);
  EXPECT_THAT(QuerySubjectIds(query), ElementsAre("b", "d"));
}

TEST_F(QueryTest, ExportReturnsOnlyRecordsAfterSequence) {
  AddSubject("a", 1, /*sequence=*/5);
  AddSubject("b", 2, /*sequence=*/6);
  pb::Query query;
  query.mutable_export_()->set_after_sequence(5);
  EXPECT_THAT(QuerySubjectIds(query), ElementsAre("b"));
}

TEST_F(QueryTest, UnknownKindIsUnimplemented) {
  EXPECT_THAT(ExecuteQuery(*replica_.GetView().data, {}),
              storage_testing::HasError(absl::StatusCode::kUnimplemented, "query kind 0"));
}

TEST_F(QueryTest, ErasedDataIsReportedUntilPurged) {
  AddSubject("a", 1);
  EXPECT_TRUE(MayContainErasedData(replica_.GetView(), MakeTombstone("a")));
  ASSERT_OK(EraseSubject("a"));
  EXPECT_TRUE(MayContainErasedData(replica_.GetView(), MakeTombstone("a")));
  ASSERT_OK(replica_.GetView().data->Purge());
  EXPECT_FALSE(MayContainErasedData(replica_.GetView(), MakeTombstone("a")));
}

TEST_F(QueryTest, CorruptReplicaMayContainErasedData) {
  replica_.MarkCorrupt("injected");
  EXPECT_TRUE(MayContainErasedData(replica_.GetView(), MakeTombstone("a")));
}

}  // namespace
}  // namespace whorl::worker

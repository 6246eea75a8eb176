#include "services/cluster/metadata/cluster_view.h"

#include <gtest/gtest.h>

#include "services/cluster/metadata/cluster_setup.h"
#include "services/cluster/metadata/schema.h"
#include "services/common/base/errors.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::metadata {
namespace {

absl::Status AddStaffGallery(const placement::Topology&, pb::ClusterConfig& config) {
  config.add_galleries()->set_name("staff");
  return absl::OkStatus();
}

class MetadataTest : public ::testing::Test {
 protected:
  const storage_testing::TemporaryDirectory directory_;
  const std::unique_ptr<MetadataStore> store_ = OpenLocalMetadata(directory_ / "metadata").value();
};

TEST_F(MetadataTest, CompareAndSwapKeepsUnexpectedValue) {
  EXPECT_EQ(store_->CompareAndSwap("key", "", "first").value(), "first");
  EXPECT_EQ(store_->CompareAndSwap("key", "", "second").value(), "first");
}

TEST_F(MetadataTest, OnlyUnleasedRecordsSurviveReopening) {
  ASSERT_OK(store_->Put("key", "value"));
  ASSERT_OK(store_->RenewLease("leased", "value"));
  EXPECT_EQ(OpenLocalMetadata(directory_ / "metadata").value()->ReadAll().value(),
            (MetadataRecords{{"key", "value"}}));
}

TEST_F(MetadataTest, InitClusterIsIdempotent) {
  const std::string cluster_id = InitCluster(*store_, 4, 2).value().cluster_id();
  EXPECT_EQ(InitCluster(*store_, 4, 2).value().cluster_id(), cluster_id);
}

TEST_F(MetadataTest, InitClusterRejectsOtherLayout) {
  ASSERT_OK(InitCluster(*store_, 4, 2));
  EXPECT_TRUE(absl::IsAlreadyExists(InitCluster(*store_, 8, 2).status()));
}

TEST_F(MetadataTest, GalleryCreatedThroughOneViewIsVisibleInAnother) {
  ASSERT_OK(InitCluster(*store_, 1, 1));
  ClusterView reader(*store_, {});
  EXPECT_EQ(base::GetErrorReason(reader.GetGallery("staff").status()),
            v1::ERROR_REASON_GALLERY_NOT_FOUND);
  ASSERT_OK(ClusterView(*store_, {}).EditConfig(AddStaffGallery));
  EXPECT_EQ(reader.GetGallery("staff").value().name(), "staff");
}

TEST_F(MetadataTest, ViewKeepsItsStateWhenStoreIsRolledBack) {
  const pb::ClusterConfig initial_config = InitCluster(*store_, 1, 1).value();
  ClusterView view(*store_, {});
  ASSERT_OK(view.EditConfig(AddStaffGallery));
  ASSERT_OK(store_->Put(kConfigKey, initial_config.SerializeAsString()));
  EXPECT_EQ(base::GetErrorReason(view.Refresh().status()), v1::ERROR_REASON_CLUSTER_UNAVAILABLE);
  EXPECT_TRUE(view.store_rolled_back());
  EXPECT_NE(view.GetTopology()->FindGallery("staff"), nullptr);
}

TEST(SchemaTest, MemberWithoutLeaseKeyHasExpiredLease) {
  MetadataRecords records;
  for (const char* worker : {"live", "expired"}) {
    pb::Member member;
    member.set_id(worker);
    records[MakeMemberKey(worker)] = member.SerializeAsString();
  }
  records[MakeLeaseKey("live")] = records[MakeMemberKey("live")];
  EXPECT_EQ(ParseTopology(records).value().lease_expired_workers, std::set<std::string>{"expired"});
}

TEST(SchemaTest, CorruptConfigIsDataLoss) {
  EXPECT_TRUE(absl::IsDataLoss(ParseTopology({{kConfigKey, "\xff"}}).status()));
}

}  // namespace
}  // namespace whorl::metadata

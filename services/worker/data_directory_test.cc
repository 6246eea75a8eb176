#include "services/worker/data_directory.h"

#include <absl/status/status_macros.h>
#include <gtest/gtest.h>

#include "storage/encryption/key_file.h"
#include "storage/testing/status_matchers.h"
#include "storage/testing/test_files.h"

namespace whorl::worker {
namespace {

using absl::StatusCode;
using storage_testing::HasError;

class DataDirectoryTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_OK(ReopenDirectory()); }

  absl::Status ReopenDirectory(const std::filesystem::path& key_file = {}) {
    directory_.reset();
    ABSL_ASSIGN_OR_RETURN(directory_,
                          DataDirectory::Open(path_, shard::StorageContext(), key_file));
    return absl::OkStatus();
  }

  absl::Status PersistConfigVersion(uint64_t version) {
    pb::ClusterConfig config;
    config.set_cluster_id("test");
    config.set_shard_count(2);
    config.set_version(version);
    return directory_->PersistConfig(config);
  }

  void CreateFirstReplica() {
    ASSERT_OK(PersistConfigVersion(1));
    pb::ReplicaState state;
    state.set_incarnation(1);
    state.mutable_placement()->set_epoch(7);
    ASSERT_OK(directory_->replicas()[0]->Reset(state));
  }

  const storage_testing::TemporaryDirectory root_;
  const std::filesystem::path path_ = root_ / "data";
  std::unique_ptr<DataDirectory> directory_;
};

TEST_F(DataDirectoryTest, WorkerIdIsStableAcrossRestarts) {
  const std::string worker_id = directory_->worker_id();
  EXPECT_FALSE(worker_id.empty());
  ASSERT_OK(ReopenDirectory());
  EXPECT_EQ(directory_->worker_id(), worker_id);
}

TEST_F(DataDirectoryTest, OpenDirectoryIsLocked) {
  EXPECT_THAT(DataDirectory::Open(path_, shard::StorageContext()),
              HasError(StatusCode::kFailedPrecondition, "in use"));
}

TEST_F(DataDirectoryTest, OlderConfigVersionIsIgnored) {
  ASSERT_OK(PersistConfigVersion(5));
  ASSERT_OK(PersistConfigVersion(4));
  ASSERT_OK(ReopenDirectory());
  EXPECT_EQ(directory_->config().version(), 5u);
}

TEST_F(DataDirectoryTest, PersistedTopologyHasOnePlacementPerShard) {
  CreateFirstReplica();
  ASSERT_OK(ReopenDirectory());
  const auto placements = directory_->GetPersistedTopology().placements;
  ASSERT_EQ(placements.size(), 2u);
  EXPECT_EQ(placements[0].epoch(), 7u);
  EXPECT_EQ(placements[1].epoch(), 0u);
  EXPECT_EQ(placements[1].shard(), 1u);
}

TEST_F(DataDirectoryTest, ShardsWithoutIdentityFileAreDataLoss) {
  CreateFirstReplica();
  std::filesystem::remove(path_ / "WORKER");
  EXPECT_THAT(ReopenDirectory(), HasError(StatusCode::kDataLoss, "WORKER file is missing"));
}

TEST_F(DataDirectoryTest, CorruptReplicaDoesNotPreventOpening) {
  CreateFirstReplica();
  storage_testing::WriteFile(path_ / "shards/0000/WHORL", "garbage");
  ASSERT_OK(ReopenDirectory());
  EXPECT_THAT(directory_->replicas()[0]->health(), HasError(StatusCode::kDataLoss, "0000/WHORL"));
  EXPECT_OK(directory_->replicas()[1]->health());
}

TEST_F(DataDirectoryTest, DirectoryWithShardsCannotBeEncrypted) {
  CreateFirstReplica();
  ASSERT_OK(encryption::AddKey(root_ / "keys"));
  EXPECT_THAT(ReopenDirectory(root_ / "keys"),
              HasError(StatusCode::kFailedPrecondition, "is not encrypted"));
}

}  // namespace
}  // namespace whorl::worker

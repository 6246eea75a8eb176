#include "services/worker/worker.h"

#include <gtest/gtest.h>

#include "services/cluster/metadata/cluster_setup.h"
#include "services/testing/error_matchers.h"
#include "storage/testing/test_files.h"
#include "storage/testing/wait_until.h"

namespace whorl::worker {
namespace {

using storage_testing::WaitUntil;
using test_support::FailsWith;

// Runs one worker in this process, as the primary of the only shard.
class WorkerTest : public testing::Test {
 protected:
  static constexpr char kAddress[] = "127.0.0.1:0";

  void SetUp() override {
    ASSERT_OK(metadata::InitCluster(*store_, 1, 1));
    ASSERT_OK(view_.Refresh());
    worker_.JoinCluster(kAddress);
    ASSERT_TRUE(WaitUntil([&] { return worker_.CheckPrimaryOfAllShards().ok(); }))
        << worker_.CheckPrimaryOfAllShards();
  }

  const storage_testing::TemporaryDirectory root_;
  const std::unique_ptr<DataDirectory> data_directory_ =
      DataDirectory::Open(root_ / "data", shard::StorageContext()).value();
  const std::unique_ptr<metadata::MetadataStore> store_ =
      metadata::OpenLocalMetadata(root_ / "metadata").value();
  metadata::ClusterView view_{*store_, {}};
  const rpc::Transport transport_;
  routing::WorkerDirectory workers_{transport_};
  telemetry::MetricRegistry metrics_;
  Worker worker_{
      {.membership_debounce = absl::ZeroDuration()}, *data_directory_, view_, workers_, metrics_};
};

TEST_F(WorkerTest, JoinClusterPublishesAddress) {
  EXPECT_EQ(view_.Refresh().value()->members.at(worker_.id()).address(), kAddress);
}

TEST_F(WorkerTest, RequestForAnotherWorkerIdIsRejected) {
  pb::ReadRequest request;
  request.set_worker("other");
  EXPECT_THAT(worker_.Read({}, request),
              storage_testing::HasError(absl::StatusCode::kUnavailable,
                                        "expected other, actual " + worker_.id()));
}

TEST_F(WorkerTest, ReadOfOutOfRangeShardIsRejected) {
  pb::ReadRequest request;
  request.set_worker(worker_.id());
  request.add_parts()->set_shard(1);
  EXPECT_THAT(worker_.Read({}, request), FailsWith("INVALID_FIELD"));
}

TEST_F(WorkerTest, WriteReportsEachOperationSeparately) {
  pb::WriteRequest request;
  request.set_worker(worker_.id());
  request.add_operations()->mutable_barrier()->set_shard(1);
  request.add_operations()->mutable_barrier()->set_shard(0);
  ASSERT_OK_AND_ASSIGN(const pb::WriteResponse response, worker_.Write({}, request));
  ASSERT_EQ(response.results_size(), 2);
  EXPECT_THAT(base::FromErrorProto(response.results(0).error()), FailsWith("INVALID_FIELD"));
  EXPECT_OK(base::FromErrorProto(response.results(1).error()));
}

TEST_F(WorkerTest, EnrollmentUnderOutdatedPolicyIsRejected) {
  pb::WriteRequest request;
  request.set_worker(worker_.id());
  request.set_config_version(view_.GetTopology()->config.version());
  pb::Operation& operation = *request.add_operations();
  operation.mutable_key()->set_gallery_id(placement::kDefaultGalleryId);
  operation.mutable_enroll()->set_dry_run(true);
  operation.mutable_enroll()->mutable_enrollment()->set_mode(pb::Enrollment::MODE_CREATE);
  const auto send_write = [&] {
    return base::FromErrorProto(worker_.Write({}, request).value().results(0).error());
  };
  ASSERT_OK(view_.EditConfig([](const placement::Topology&, pb::ClusterConfig& config) {
    config.add_galleries()->set_id(2);
    return absl::OkStatus();
  }));
  EXPECT_OK(send_write());
  ASSERT_OK(view_.EditConfig([](const placement::Topology&, pb::ClusterConfig& config) {
    config.mutable_galleries(0)->set_deduplicate(true);
    return absl::OkStatus();
  }));
  EXPECT_THAT(send_write(), FailsWith("CLUSTER_UNAVAILABLE"));
}

}  // namespace
}  // namespace whorl::worker

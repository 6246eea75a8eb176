// Tests a cluster of separate processes and a real etcd under faults and membership changes.

#include <gtest/gtest.h>

#include <csignal>
#include <map>

#include "services/common/base/version.h"
#include "services/testing/error_matchers.h"
#include "services/testing/programs.h"
#include "services/testing/test_cluster.h"
#include "services/testing/workload.h"
#include "storage/testing/wait_until.h"

namespace whorl::integration {
namespace {

namespace fs = std::filesystem;
using storage_testing::AnyFileContains;
using storage_testing::WaitUntil;
using test_support::CommandResult;
using test_support::MakeEnrollRequest;
using test_support::MakeEraseRequest;
using test_support::MakeIdentifyRequest;
using test_support::MakeSyntheticSamples;
using test_support::RunWhorl;
using test_support::TestClient;
using test_support::TestCluster;
using test_support::TestServer;
using test_support::Workload;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

v1::GetClusterStatusResponse GetClusterStatus(const TestCluster& cluster) {
  return cluster.MakeClient().CallUnary(&rpc::ClusterStub::GetClusterStatus, {}).value();
}

CommandResult DrainWorker(const TestCluster& cluster, const TestServer& worker) {
  return RunWhorl(
      {"cluster", "drain", worker.port.address(), "--server", cluster.MakeClient().address()});
}

// Runs a workload during each test and checks its history for consistency at the end.
class ClusterUnderLoadTest : public testing::Test {
 protected:
  explicit ClusterUnderLoadTest(TestCluster::Options options = {}) : cluster_(std::move(options)) {}

  void SetUp() override {
    ASSERT_OK(cluster_.WaitUntilHealthy());
    workload_ = std::make_unique<Workload>(cluster_.GetGatewayAddresses());
    ASSERT_TRUE(workload_->WaitForProgress());
  }

  void TearDown() override {
    if (HasFatalFailure()) return;
    EXPECT_THAT(workload_->StopAndFindViolations(), IsEmpty());
  }

  TestCluster cluster_;
  std::unique_ptr<Workload> workload_;
};

TEST_F(ClusterUnderLoadTest, NoSearchFailsWhileOneWorkerOrEtcdIsDown) {
  for (TestServer* server : {&cluster_.workers[0], &cluster_.etcd, &cluster_.workers[1]}) {
    ASSERT_TRUE(workload_->WaitForProgress());
    server->Kill();
    ASSERT_TRUE(workload_->WaitForProgress(10)) << cluster_.ReadLogTails();
    EXPECT_FALSE(GetClusterStatus(cluster_).healthy());
    server->Start();
    ASSERT_OK(cluster_.WaitUntilHealthy());
  }
  EXPECT_EQ(workload_->TakeStatistics().failed_search_count, 0);
}

TEST_F(ClusterUnderLoadTest, SuspendedPrimaryIsReplaced) {
  cluster_.workers[0].SendSignal(SIGSTOP);
  ASSERT_TRUE(workload_->WaitForProgress(10)) << cluster_.ReadLogTails();
  cluster_.workers[0].SendSignal(SIGCONT);
  ASSERT_OK(cluster_.WaitUntilHealthy());
}

TEST_F(ClusterUnderLoadTest, ReplicasWithTruncatedLogsAreRebuilt) {
  TestServer& worker = cluster_.workers[1];
  worker.Kill();
  for (const auto& entry : fs::recursive_directory_iterator(worker.data_directory)) {
    if (entry.path().extension() == ".log") fs::resize_file(entry.path(), entry.file_size() / 2);
  }
  worker.Start();
  ASSERT_OK(cluster_.WaitUntilHealthy());
}

TEST_F(ClusterUnderLoadTest, ReplicasOfWipedWorkerAreRebuilt) {
  TestServer& worker = cluster_.workers[2];
  worker.Kill();
  fs::remove_all(worker.data_directory);
  worker.Start();
  ASSERT_OK(cluster_.WaitUntilHealthy());
}

class TwoZoneClusterTest : public ClusterUnderLoadTest {
 protected:
  TwoZoneClusterTest() : ClusterUnderLoadTest({.replica_count = 2, .zone_count = 2}) {}
};

TEST_F(TwoZoneClusterTest, JoinAndDrainKeepZoneDiversityWithoutFailedRequests) {
  cluster_.AddWorker();
  ASSERT_OK(cluster_.WaitUntilHealthy());
  const v1::GetClusterStatusResponse status_after_join = GetClusterStatus(cluster_);
  std::map<std::string, std::string> zone_by_worker;
  for (const auto& worker : status_after_join.workers()) {
    EXPECT_EQ(worker.copy_count(), 2);
    zone_by_worker[worker.worker_id()] = worker.zone();
  }

  const CommandResult result = DrainWorker(cluster_, cluster_.workers[0]);
  EXPECT_THAT(result.standard_output, HasSubstr("is empty")) << result.standard_error;
  EXPECT_TRUE(fs::is_empty(cluster_.workers[0].data_directory + "/shards"));
  cluster_.workers[0].Kill();
  ASSERT_OK(cluster_.WaitUntilHealthy());
  const v1::GetClusterStatusResponse status_after_drain = GetClusterStatus(cluster_);
  for (const auto& shard : status_after_drain.shards()) {
    EXPECT_NE(zone_by_worker[shard.in_sync(0)], zone_by_worker[shard.in_sync(1)]);
  }
  const Workload::Statistics statistics = workload_->TakeStatistics();
  EXPECT_EQ(statistics.failed_search_count, 0);
  EXPECT_EQ(statistics.failed_write_count, 0);
}

// Adds to a populated cluster a worker that is over its memory limit, and waits until that worker
// rejects a state transfer.
class FullWorkerTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(cluster_.WaitUntilHealthy());
    ASSERT_EQ(RunWhorl({"synth", "--subjects=60", "--server", client_.address()}).exit_status, 0);
    full_worker_ = &cluster_.AddWorker();
    full_worker_->Kill();
    full_worker_->command.emplace_back("--memory-limit=1");
    full_worker_->Start();
    ASSERT_TRUE(WaitUntil([&] {
      return storage_testing::ReadFile(full_worker_->log_path).contains("rejecting state transfer");
    }));
  }

  bool WaitForHealthStatus(std::string_view expected_text) const {
    return WaitUntil([&] {
      return test_support::RunCommand({test_support::kGrpcurlProgram, "-plaintext",
                                       full_worker_->port.address(), "grpc.health.v1.Health.Check"})
          .standard_output.contains(expected_text);
    });
  }

  TestCluster cluster_{{.worker_count = 2, .shard_count = 3, .replica_count = 2}};
  const TestClient client_ = cluster_.MakeClient();
  TestServer* full_worker_ = nullptr;
};

TEST_F(FullWorkerTest, StoresNoPrintsAndIsNotReadyWhileItsReplicaIsNeeded) {
  const v1::GetClusterStatusResponse status = GetClusterStatus(cluster_);
  for (const auto& worker : status.workers()) {
    EXPECT_EQ(worker.print_count() == 0, worker.address() == full_worker_->port.address());
  }
  EXPECT_TRUE(WaitForHealthStatus("\"SERVING"));
  cluster_.workers[0].Kill();
  EXPECT_TRUE(WaitForHealthStatus("NOT_SERVING"));
  cluster_.workers[0].Start();
  EXPECT_TRUE(WaitUntil([&] { return GetClusterStatus(cluster_).healthy(); }));
}

TEST_F(FullWorkerTest, DoesNotBlockPurgeAfterBeingDrained) {
  ASSERT_EQ(DrainWorker(cluster_, *full_worker_).exit_status, 0);
  ASSERT_TRUE(WaitUntil([&] { return fs::is_empty(full_worker_->data_directory + "/shards"); }));
  full_worker_->SendSignal(SIGTERM);
  ASSERT_OK(client_.EraseSubject(MakeEraseRequest("synth-1-0000001")));
  EXPECT_TRUE(WaitUntil([&] { return GetClusterStatus(cluster_).workers_size() == 2; }));
  EXPECT_TRUE(WaitUntil([&] { return client_.IsPurged("synth-1-0000001"); }));
}

TEST(ClusterFaultTest, RecoverRebuildsMetadataAfterEtcdDataLoss) {
  TestCluster cluster({});
  ASSERT_OK(cluster.WaitUntilHealthy());
  const TestClient client = cluster.MakeClient();
  ASSERT_EQ(RunWhorl({"galleries", "create", "visa", "--server", client.address()}).exit_status, 0);
  v1::EnrollRequest enroll_request = MakeEnrollRequest("a", MakeSyntheticSamples(1));
  enroll_request.set_gallery("visa");
  ASSERT_OK(client.Enroll(enroll_request));
  v1::IdentifyRequest identify_request = MakeIdentifyRequest(MakeSyntheticSamples(1, 2));
  identify_request.add_galleries("visa");

  cluster.etcd.Kill();
  fs::remove_all(cluster.etcd.data_directory);
  cluster.etcd.Start();
  EXPECT_TRUE(WaitUntil([&] {
    return client.FindMatchingIds(identify_request).status().message().contains("cluster recover");
  }));
  CommandResult result;
  ASSERT_TRUE(WaitUntil([&] {
    result = RunWhorl({"cluster", "recover", "--etcd", cluster.etcd.port.address()});
    return result.exit_status == 0;
  })) << result.standard_error;
  ASSERT_OK(cluster.WaitUntilHealthy());
  EXPECT_THAT(client.FindMatchingIds(identify_request).value(), ElementsAre("a"));
  EXPECT_OK(client.Enroll(MakeEnrollRequest("b", MakeSyntheticSamples(2))));
}

TEST(ClusterFaultTest, ErasedDataIsPurgedFromReplicaThatWasOffline) {
  TestCluster cluster({.shard_count = 1});
  ASSERT_OK(cluster.WaitUntilHealthy());
  const TestClient client = cluster.MakeClient();
  v1::EnrollRequest request = MakeEnrollRequest("erased", MakeSyntheticSamples(1));
  request.set_request_id("request-1");
  (*request.mutable_attributes())["name"] = "A Marker In An Attribute";
  const std::string marker = request.samples(0).whorl_template();
  ASSERT_OK(client.Enroll(request));
  ASSERT_OK(client.Enroll(MakeEnrollRequest("retained", MakeSyntheticSamples(2))));
  for (const TestServer& worker : cluster.workers) {
    ASSERT_TRUE(AnyFileContains(worker.data_directory, marker));
  }

  cluster.workers[0].Kill();
  ASSERT_OK(client.EraseSubject(MakeEraseRequest("erased")));
  EXPECT_TRUE(
      WaitUntil([&] { return !AnyFileContains(cluster.workers[1].data_directory, marker); }));
  EXPECT_FALSE(client.IsPurged("erased"));
  cluster.workers[0].Start();
  ASSERT_TRUE(WaitUntil([&] { return client.IsPurged("erased"); }));
  EXPECT_FALSE(AnyFileContains(cluster.directory.path(), marker));
  EXPECT_FALSE(AnyFileContains(cluster.directory.path(), request.attributes().at("name")));
  ASSERT_OK(cluster.WaitUntilHealthy());
  EXPECT_OK(client.Enroll(request));  // A delayed retry.
  EXPECT_THAT(client.ListSubjectIds().value(), ElementsAre("retained"));
}

TEST(ClusterFaultTest, StatusListsRunningGatewaysAndVersions) {
  TestCluster cluster(
      {.worker_count = 1, .shard_count = 1, .replica_count = 1, .gateway_count = 2});
  ASSERT_OK(cluster.WaitUntilHealthy());
  EXPECT_EQ(GetClusterStatus(cluster).workers(0).version(), base::kVersion);
  EXPECT_TRUE(WaitUntil([&] { return GetClusterStatus(cluster).gateways_size() == 2; }));
  cluster.gateways[1].Kill();
  EXPECT_TRUE(WaitUntil([&] {
    const v1::GetClusterStatusResponse status = GetClusterStatus(cluster);
    return status.gateways_size() == 1 &&
           status.gateways(0).address() == cluster.gateways[0].port.address();
  }));
}

CommandResult ResizeCluster(const TestCluster& cluster, const std::string& option) {
  return RunWhorl({"cluster", "resize", option, "--server", cluster.MakeClient().address()});
}

class SingleReplicaClusterTest : public ClusterUnderLoadTest {
 protected:
  SingleReplicaClusterTest()
      : ClusterUnderLoadTest({.worker_count = 2, .shard_count = 2, .replica_count = 1}) {}
};

TEST_F(SingleReplicaClusterTest, ResizesFailNoRequest) {
  EXPECT_EQ(ResizeCluster(cluster_, "--replicas=2").standard_output,
            "the cluster has 2 shards, 2 replicas\n");
  EXPECT_EQ(ResizeCluster(cluster_, "--shards=5").standard_output,
            "the cluster has 5 shards, 2 replicas\n")
      << cluster_.ReadLogTails();
  ASSERT_TRUE(workload_->WaitForProgress());
  ASSERT_OK(cluster_.WaitUntilHealthy());
  EXPECT_TRUE(
      WaitUntil([&] { return !fs::exists(cluster_.workers[0].data_directory + "/shards/0000"); }));
  const Workload::Statistics statistics = workload_->TakeStatistics();
  EXPECT_EQ(statistics.failed_search_count, 0);
  EXPECT_EQ(statistics.failed_write_count, 0);
}

TEST_F(SingleReplicaClusterTest, ResizeContinuesAfterEveryWorkerCrashes) {
  EXPECT_THAT(ResizeCluster(cluster_, "--replicas=3").standard_error, HasSubstr("add a worker"));
  v1::ResizeClusterRequest request;
  request.mutable_layout()->set_shard_count(1);
  ASSERT_OK(cluster_.MakeClient().CallUnary(&rpc::ClusterStub::ResizeCluster, request));
  WaitUntil([&] {
    return fs::exists(cluster_.workers[0].data_directory + "/shards/0002") ||
           fs::exists(cluster_.workers[1].data_directory + "/shards/0002");
  });
  for (TestServer& worker : cluster_.workers) worker.Start();
  ASSERT_OK(cluster_.WaitUntilHealthy());
  EXPECT_EQ(GetClusterStatus(cluster_).shards_size(), 1);
}

TEST(ClusterFaultTest, IncrementalBackupAfterResizeHasEveryRecord) {
  const TestCluster cluster({.worker_count = 1, .shard_count = 2, .replica_count = 1});
  ASSERT_OK(cluster.WaitUntilHealthy());
  const TestClient client = cluster.MakeClient();
  const std::string directory = cluster.directory / "backups";
  ASSERT_EQ(RunWhorl({"backup", directory, "--server", client.address()}).exit_status, 0);
  ASSERT_OK(client.Enroll(MakeEnrollRequest("a", MakeSyntheticSamples(1))));
  ASSERT_EQ(ResizeCluster(cluster, "--shards=3").exit_status, 0);
  const CommandResult result =
      RunWhorl({"backup", directory, "--json", "--server", client.address()});
  EXPECT_THAT(result.standard_output, HasSubstr(R"("recordCount":"1")")) << result.standard_error;
}

}  // namespace
}  // namespace whorl::integration

// Tests a cluster of separate processes whose etcd is down, frozen, full or addressed by URL.

#include <gtest/gtest.h>

#include "services/cluster/metadata/metadata_store.h"
#include "services/testing/error_matchers.h"
#include "services/testing/test_cluster.h"
#include "storage/testing/wait_until.h"

namespace whorl::integration {
namespace {

TEST(EtcdFaultTest, WorkersRestartedWithoutEtcdReplicate) {
  test_support::TestCluster cluster({.worker_count = 2, .shard_count = 1, .replica_count = 2});
  ASSERT_OK(cluster.WaitUntilHealthy());
  const test_support::TestClient client = cluster.MakeClient();
  ASSERT_OK(
      client.Enroll(test_support::MakeEnrollRequest("a", test_support::MakeSyntheticSamples(1))));
  cluster.etcd.Kill();
  for (test_support::TestServer& worker : cluster.workers) worker.Start();
  EXPECT_OK(
      client.Enroll(test_support::MakeEnrollRequest("b", test_support::MakeSyntheticSamples(2))));
}

TEST(EtcdFaultTest, FrozenConnectionIsReplaced) {
  const test_support::TestCluster cluster({.worker_count = 0, .gateway_count = 0});
  test_support::TcpProxy proxy(cluster.etcd.port);
  const auto store = metadata::ConnectToEtcd({proxy.address()}, rpc::Transport());
  store->Watch([] {});
  ASSERT_TRUE(storage_testing::WaitUntil([&] { return store->ReadAll().ok(); }));
  proxy.FreezeConnections();
  ASSERT_TRUE(storage_testing::WaitUntil([&] { return !store->ReadAll().ok(); }));
  EXPECT_TRUE(storage_testing::WaitUntil([&] { return store->ReadAll().ok(); }));
}

TEST(EtcdFaultTest, FullEtcdMakesClusterUnhealthy) {
  test_support::TestCluster cluster({.worker_count = 0});
  cluster.etcd.command.emplace_back("--quota-backend-bytes=1000000");
  cluster.etcd.Start();
  const auto store =
      metadata::ConnectToEtcd({"http://" + cluster.etcd.port.address() + "/"}, rpc::Transport());
  ASSERT_TRUE(storage_testing::WaitUntil([&] { return store->CheckWritable().ok(); }));
  ASSERT_TRUE(storage_testing::WaitUntil([&] {
    return store->Put("filler", std::string(400'000, 'x')).message().contains("space quota");
  }));
  EXPECT_TRUE(storage_testing::WaitUntil([&] {
    const auto status = cluster.MakeClient().CallUnary(&rpc::ClusterStub::GetClusterStatus, {});
    return status.ok() && !status->healthy() && status->problems(0).contains("space quota");
  }));
}

TEST(EtcdFaultTest, HttpsUrlSelectsTls) {
  const test_support::TestCluster cluster({.worker_count = 0, .gateway_count = 0});
  const auto store =
      metadata::ConnectToEtcd({"https://" + cluster.etcd.port.address()}, rpc::Transport());
  // This etcd is plaintext, so the connection gets as far as the handshake.
  EXPECT_THAT(store->ReadAll().status().message(), testing::ContainsRegex("[Hh]andshake"));
}

}  // namespace
}  // namespace whorl::integration

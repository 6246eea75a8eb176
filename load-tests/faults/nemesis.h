#pragma once

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

#include "services/testing/test_cluster.h"
#include "storage/testing/wait_until.h"

namespace whorl::faults {

// Injects faults into a cluster that has proxies. Each fault returns the action that ends it.
class Nemesis {
 public:
  using RecoveryAction = std::function<void()>;
  struct Fault {
    std::string_view name;
    // The invariants tolerate one data loss at a time, so the cluster must be healthy before and
    // after.
    bool loses_data = false;
    std::function<RecoveryAction(test_support::TestServer& worker)> inject;
  };

  Nemesis(test_support::TestCluster& cluster, std::mt19937_64& generator)
      : cluster_(cluster), generator_(generator) {}

  std::vector<Fault> ListFaults() {
    std::vector<Fault> faults = {
        {"kill a worker", false,
         [](test_support::TestServer& worker) { return TerminateServer(worker, SIGKILL); }},
        {"stop a worker", false,
         [](test_support::TestServer& worker) { return TerminateServer(worker, SIGTERM); }},
        {"pause a worker", false, SuspendServer},
        {"kill every worker", false,
         [this](test_support::TestServer&) { return KillServers(cluster_.workers); }},
        {"kill a gateway", false,
         [this](test_support::TestServer&) {
           return TerminateServer(cluster_.gateways[0], SIGKILL);
         }},
        {"pause a gateway", false,
         [this](test_support::TestServer&) { return SuspendServer(cluster_.gateways[0]); }},
        {"kill etcd", false,
         [this](test_support::TestServer&) { return TerminateServer(cluster_.etcd, SIGKILL); }},
        {"pause etcd", false,
         [this](test_support::TestServer&) { return SuspendServer(cluster_.etcd); }},
        {"block requests to a worker", false,
         [](test_support::TestServer& worker) {
           return BlockTraffic(worker.inbound_proxy, &test_support::TcpProxy::block_requests);
         }},
        {"block a worker's responses", false,
         [](test_support::TestServer& worker) {
           return BlockTraffic(worker.inbound_proxy, &test_support::TcpProxy::block_responses);
         }},
        {"partition a worker from etcd", false,
         [](test_support::TestServer& worker) {
           return BlockTraffic(worker.etcd_proxy, &test_support::TcpProxy::block_requests);
         }},
        {"block etcd's responses", false,
         [](test_support::TestServer& worker) {
           return BlockTraffic(worker.etcd_proxy, &test_support::TcpProxy::block_responses);
         }},
        {"partition a gateway from etcd", false,
         [this](test_support::TestServer&) {
           return BlockTraffic(cluster_.gateways[1].etcd_proxy,
                               &test_support::TcpProxy::block_requests);
         }},
        {"freeze a worker's connection to etcd", false,
         [](test_support::TestServer& worker) -> RecoveryAction {
           if (worker.etcd_proxy) worker.etcd_proxy->FreezeConnections();
           return [] {};
         }},
        {"drain a worker", false,
         [this](test_support::TestServer& worker) { return DrainWorker(worker); }},
        {"resize", false, [this](test_support::TestServer&) { return BeginResize(); }},
        {"wipe a disk", true, WipeDisk},
        {"corrupt a file", true,
         [this](test_support::TestServer& worker) { return CorruptFile(worker); }},
    };
    if (!cluster_.other_etcd_members.empty()) {
      faults.push_back({"kill etcd's quorum", false, [this](test_support::TestServer&) {
                          return KillServers(cluster_.other_etcd_members);
                        }});
      faults.push_back({"pause another etcd member", false, [this](test_support::TestServer&) {
                          return SuspendServer(cluster_.other_etcd_members.front());
                        }});
    }
    if (cluster_.workers.front().network) {
      faults.push_back({"drop packets to a worker", false, [](test_support::TestServer& worker) {
                          return DropPackets(worker,
                                             &test_support::NetworkNamespace::DropIncomingPackets);
                        }});
      faults.push_back({"drop a worker's packets", false, [](test_support::TestServer& worker) {
                          return DropPackets(worker,
                                             &test_support::NetworkNamespace::DropOutgoingPackets);
                        }});
    }
    return faults;
  }

 private:
  static RecoveryAction TerminateServer(test_support::TestServer& server, int signal) {
    server.SendSignal(signal);
    return [&server] { server.Start(); };
  }

  static RecoveryAction SuspendServer(test_support::TestServer& server) {
    server.SendSignal(SIGSTOP);
    return [&server] { server.SendSignal(SIGCONT); };
  }

  static RecoveryAction BlockTraffic(std::optional<test_support::TcpProxy>& proxy,
                                     std::atomic<bool> test_support::TcpProxy::* direction) {
    CHECK(proxy.has_value());
    std::atomic<bool>& is_blocked = *proxy.*direction;
    is_blocked = true;
    return [&is_blocked] { is_blocked = false; };
  }

  static RecoveryAction WipeDisk(test_support::TestServer& worker) {
    worker.Kill();
    std::filesystem::remove_all(worker.data_directory);
    return [&worker] { worker.Start(); };
  }

  static RecoveryAction DropPackets(const test_support::TestServer& worker,
                                    void (test_support::NetworkNamespace::*set_dropping)(bool)
                                        const) {
    CHECK(worker.network.has_value());
    const test_support::NetworkNamespace& network = *worker.network;
    (network.*set_dropping)(true);
    return [&network, set_dropping] { (network.*set_dropping)(false); };
  }

  static RecoveryAction KillServers(std::deque<test_support::TestServer>& servers) {
    for (const test_support::TestServer& server : servers) server.SendSignal(SIGKILL);
    return [&servers] { std::ranges::for_each(servers, &test_support::TestServer::Start); };
  }

  // The resize continues during the following faults. It is rejected while another is in progress.
  RecoveryAction BeginResize() {
    v1::ResizeClusterRequest request;
    request.mutable_layout()->set_shard_count(2 + generator_() % 7);
    request.mutable_layout()->set_replica_count(2 + generator_() % 2);
    cluster_.MakeClient(1)
        .WithTimeout(absl::Seconds(3))
        .CallUnary(&rpc::ClusterStub::ResizeCluster, request)
        .IgnoreError();
    return [] {};
  }

  RecoveryAction DrainWorker(const test_support::TestServer& worker) {
    v1::DrainWorkerRequest request;
    request.set_worker(worker.inbound_proxy ? worker.inbound_proxy->address() : "");
    const test_support::TestClient gateway(cluster_.gateways[1].port.address(), absl::Seconds(3));
    // Several workers may have had the address; select the reachable one.
    for (const auto& worker_status : gateway.CallUnary(&rpc::ClusterStub::GetClusterStatus, {})
                                         .value_or(v1::GetClusterStatusResponse())
                                         .workers()) {
      if (worker_status.address() == request.worker() && worker_status.reachable())
        request.set_worker(worker_status.worker_id());
    }
    gateway.CallUnary(&rpc::ClusterStub::DrainWorker, request).IgnoreError();
    request.set_cancel(true);
    return [=] {
      storage_testing::WaitUntil([&] {
        const absl::Status status =
            gateway.CallUnary(&rpc::ClusterStub::DrainWorker, request).status();
        return status.ok() || absl::IsInvalidArgument(status);
      });
    };
  }

  // Flips a bit of a log or a table, or truncates one.
  RecoveryAction CorruptFile(test_support::TestServer& worker) {
    worker.Kill();
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(worker.data_directory)) {
      const std::filesystem::path extension = entry.path().extension();
      if ((extension == ".log" || extension == ".sst") && entry.file_size() > 0)
        files.push_back(entry.path());
    }
    if (!files.empty()) {
      const std::filesystem::path& file = files[generator_() % files.size()];
      std::string bytes = storage_testing::ReadFile(file);
      const size_t offset = generator_() % bytes.size();
      bytes[offset] ^= 1;
      std::ofstream(file, std::ios::binary)
          << (generator_() % 2 == 0 ? bytes : bytes.substr(0, offset));
    }
    return [&worker] { worker.Start(); };
  }

  test_support::TestCluster& cluster_;
  std::mt19937_64& generator_;
};

}  // namespace whorl::faults

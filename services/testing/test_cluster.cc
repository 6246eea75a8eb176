#include "services/testing/test_cluster.h"

#include <absl/log/check.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "storage/testing/wait_until.h"

namespace whorl::test_support {

void TestServer::Start() {
  Kill();
  process.emplace(StartProcess(network ? network->WrapCommand(command) : command, log_path));
}

void TestServer::SendSignal(int signal_number) const {
  if (process) process->SendSignal(signal_number);
}

int TestServer::WaitForExit() { return process ? process->Wait() : -1; }

void TestCluster::StartEtcd() {
  std::string initial_cluster;
  for (int i = 0; i < options_.etcd_member_count; ++i) {
    absl::StrAppend(&initial_cluster, i == 0 ? "" : ",", "etcd", i, "=http://",
                    etcd_peer_ports_[i].address());
  }
  for (int i = 0; i < options_.etcd_member_count; ++i) {
    TestServer& member = i == 0 ? etcd : other_etcd_members.emplace_back();
    const std::string name = absl::StrCat("etcd", i);
    const std::string client_url = "http://" + member.port.address();
    const std::string peer_url = "http://" + etcd_peer_ports_[i].address();
    member.data_directory = directory / name;
    member.log_path = member.data_directory + ".log";
    member.command = {kEtcdProgram,
                      "--name=" + name,
                      "--data-dir=" + member.data_directory,
                      "--listen-client-urls=" + client_url,
                      "--advertise-client-urls=" + client_url,
                      "--listen-peer-urls=" + peer_url,
                      "--initial-advertise-peer-urls=" + peer_url,
                      "--initial-cluster=" + initial_cluster};
    member.Start();
  }
}

TestCluster::TestCluster(Options options)
    : options_(std::move(options)), etcd_peer_ports_(options_.etcd_member_count) {
  StartEtcd();
  CommandResult init_result;
  CHECK(storage_testing::WaitUntil([&] {
    init_result = RunCommand({options_.program, "cluster", "init", "--etcd", etcd.port.address(),
                              "--shards", absl::StrCat(options_.shard_count), "--replicas",
                              absl::StrCat(options_.replica_count)});
    return init_result.exit_status == 0;
  })) << init_result.standard_error
      << storage_testing::ReadFile(etcd.log_path);
  for (int i = 0; i < options_.gateway_count; ++i) {
    ConfigureServer(gateways, "gateway", "enrollment,coordinator").Start();
  }
  for (int i = 0; i < options_.worker_count; ++i) AddWorker();
}

TestServer& TestCluster::ConfigureServer(std::deque<TestServer>& servers,
                                         std::string_view name_prefix, std::string_view roles) {
  TestServer& server = servers.emplace_back();
  server.data_directory = directory / absl::StrCat(name_prefix, servers.size() - 1);
  server.log_path = server.data_directory + ".log";
  if (options_.use_proxies) server.etcd_proxy.emplace(etcd.port);
  if (options_.use_namespaces && &servers == &workers)
    server.port.SetHost(server.network.emplace(workers.size()).host());
  std::string etcd_addresses =
      server.etcd_proxy ? server.etcd_proxy->address() : etcd.port.address();
  for (const TestServer& member : other_etcd_members)
    absl::StrAppend(&etcd_addresses, ",", member.port.address());
  server.command = {options_.program, "serve", absl::StrCat("--role=", roles),
                    "--listen=" + server.port.address(), "--etcd=" + etcd_addresses};
  return server;
}

TestServer& TestCluster::AddWorker() {
  TestServer& worker = ConfigureServer(workers, "worker", "worker");
  worker.command.push_back("--data=" + worker.data_directory);
  worker.command.append_range(options_.worker_flags);
  if (options_.use_proxies) {
    worker.command.push_back("--advertise=" + worker.inbound_proxy.emplace(worker.port).address());
  }
  if (options_.zone_count > 0) {
    worker.command.push_back(absl::StrCat("--zone=zone", workers.size() % options_.zone_count));
  }
  worker.Start();
  return worker;
}

absl::Status TestCluster::WaitUntilHealthy() const {
  const auto running_count = std::ranges::count_if(workers, &TestServer::pid);
  for (const std::string& address : GetGatewayAddresses()) {
    const TestClient gateway(address);
    absl::StatusOr<v1::GetClusterStatusResponse> status;
    const bool is_healthy = storage_testing::WaitUntil([&] {
      status = gateway.CallUnary(&rpc::ClusterStub::GetClusterStatus, {});
      return status.ok() && status->healthy() && status->balanced() && status->problems().empty() &&
             std::ranges::count_if(status->workers(),
                                   &v1::GetClusterStatusResponse::Worker::reachable) ==
                 running_count;
    });
    if (is_healthy) continue;
    return absl::DeadlineExceededError(absl::StrCat(
        "timed out waiting for a healthy cluster:\n",
        RunWhorl({"cluster", "status", "--server", address}).standard_output, ReadLogTails()));
  }
  return absl::OkStatus();
}

std::string TestCluster::ReadLogTails() const {
  constexpr size_t kTailBytes = 2000;
  std::string logs;
  for (const auto* servers : {&gateways, &workers}) {
    for (const TestServer& server : *servers) {
      const std::string log = storage_testing::ReadFile(server.log_path);
      absl::StrAppend(&logs, "== ", server.log_path, "\n",
                      log.substr(log.size() - std::min(log.size(), kTailBytes)));
    }
  }
  return logs;
}

std::vector<std::string> TestCluster::GetGatewayAddresses() const {
  std::vector<std::string> addresses;
  addresses.reserve(gateways.size());
  for (const TestServer& gateway : gateways) addresses.push_back(gateway.port.address());
  return addresses;
}

}  // namespace whorl::test_support

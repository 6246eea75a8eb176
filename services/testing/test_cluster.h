#pragma once

#include <absl/status/status.h>

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "services/testing/network_namespace.h"
#include "services/testing/programs.h"
#include "services/testing/reserved_port.h"
#include "services/testing/tcp_proxy.h"
#include "services/testing/test_client.h"
#include "storage/testing/test_files.h"

namespace whorl::test_support {

// A server process whose port, data directory and log persist across restarts.
struct TestServer {
  // Kills any running process and starts `command`. Does not wait until it serves.
  void Start();
  // Sends SIGKILL and waits for the process to exit.
  void Kill() { process.reset(); }
  // Does nothing if the server is not running.
  void SendSignal(int signal_number) const;
  // Returns the exit status as in CommandResult, or -1 if there is no process.
  int WaitForExit();
  // Returns 0 before Start and after Kill.
  pid_t pid() const { return process ? process->pid() : 0; }

  ReservedPort port;
  std::string data_directory;
  std::string log_path;
  std::vector<std::string> command;
  // With Options::use_proxies, these carry other nodes' calls to a worker and its calls to etcd.
  std::optional<TcpProxy> inbound_proxy, etcd_proxy;
  std::optional<NetworkNamespace> network;  // With Options::use_namespaces, for a worker.
  std::optional<subprocess::Subprocess> process;
};

// A cluster of whorl processes and a real etcd on loopback. Only the creating thread may use it.
class TestCluster {
 public:
  struct Options {
    int worker_count = 3;
    int shard_count = 4;
    int replica_count = 3;
    int gateway_count = 1;  // A gateway has the enrollment and coordinator roles.
    int zone_count = 0;     // 0 assigns no zones.
    bool use_proxies = false;
    bool use_namespaces = false;  // Gives each worker a NetworkNamespace.
    int etcd_member_count = 1;
    std::string program = kWhorlProgram;  // Initializes the cluster and runs its nodes.
    std::vector<std::string> worker_flags = {"--purge-interval=0.5"};
  };

  // Starts all processes. Call WaitUntilHealthy before sending requests.
  explicit TestCluster(Options options);

  // Starts another worker. The reference is valid for the cluster's lifetime.
  TestServer& AddWorker();
  // Waits until every gateway reports that all replicas are in sync and balanced. On timeout,
  // returns DEADLINE_EXCEEDED with the cluster's status and logs.
  absl::Status WaitUntilHealthy() const;
  // Returns the end of the log of each gateway and worker.
  std::string ReadLogTails() const;

  TestClient MakeClient(int gateway_index = 0) const {
    return TestClient(gateways[gateway_index].port.address());
  }
  std::vector<std::string> GetGatewayAddresses() const;

  const storage_testing::TemporaryDirectory directory;
  TestServer etcd;  // The first member, and the only one that is behind the proxies.
  std::deque<TestServer> other_etcd_members;
  std::deque<TestServer> gateways, workers;

 private:
  void StartEtcd();
  // Appends a server to `servers` without starting it.
  TestServer& ConfigureServer(std::deque<TestServer>& servers, std::string_view name_prefix,
                              std::string_view roles);

  const Options options_;
  const std::deque<ReservedPort> etcd_peer_ports_;
};

}  // namespace whorl::test_support

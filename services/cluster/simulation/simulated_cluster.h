#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "services/cluster/placement/planner.h"
#include "services/cluster/placement/topology.h"
#include "services/cluster/replication/memory_replica_store.h"
#include "services/cluster/replication/state_machine.h"
#include "services/cluster/simulation/simulated_environment.h"
#include "services/cluster/simulation/simulation.h"

namespace whorl::simulation {

// Simulated workers and etcd. Workers are the nodes with indexes from 0.
class SimulatedCluster {
 public:
  static constexpr int kEtcd = -1;
  static constexpr absl::Duration kRpcTimeout = absl::Seconds(2);
  template <typename Response>
  using ResponseCallback = std::function<void(absl::StatusOr<Response>)>;

  SimulatedCluster(SimulatedEnvironment& environment, int worker_count, int shard_count,
                   int replica_count, DisabledSafetyCheck disabled_check);

  int worker_count() const { return std::ssize(workers_); }
  const placement::Topology& etcd() const { return etcd_; }
  static int GetNodeIndex(const std::string& worker) { return worker.back() - '0'; }

  // RPCs from node `from`. Each invokes `callback` exactly once, with an error after a timeout.
  void ReadEtcd(int from, ResponseCallback<placement::Topology> callback);
  // Stores `config` with the next version, unless etcd's has changed since it was read.
  void StoreConfig(int from, const pb::ClusterConfig& config);
  void SendWrite(int from, int to, const pb::Operation& operation,
                 ResponseCallback<pb::OperationResult> callback);
  // A scan returns the subjects whose template equals the probe's, or all subjects if there is no
  // probe.
  void SendRead(int from, const pb::ReadRequest& request,
                ResponseCallback<pb::ReadResponse> callback);

  // Fault injection.
  void Crash(int node, absl::Duration downtime, bool is_power_failure = false);
  // Crashes the worker just before or after one of its next disk writes.
  void ScheduleCrashAtWrite(int node) {
    workers_[node].writes_until_crash = 1 + environment_.SampleIndex(12);
  }
  // Wipes or corrupts a disk, unless the cluster has not yet recovered from the previous data loss.
  void LoseDisk(int node);
  void ToggleDrain(int node);
  // Begins a resize to a random layout, or sometimes cancels the one in progress.
  void ToggleResize();
  void EndFaults();

  int completed_resize_count() const { return completed_resize_count_; }
  // Returns whether each shard has all its replicas, and no placement is changing.
  bool IsHealthy() const;
  // Returns the inconsistencies among the disks. The cluster must be healthy and idle.
  std::vector<std::string> FindStorageViolations() const;

 private:
  struct Worker;

  struct Shard : replication::Environment {
    Shard(SimulatedCluster& cluster, Worker& worker) : cluster(cluster), worker(worker) {}
    absl::Time Now() override { return cluster.environment_.now() + worker.clock_skew; }
    uint64_t GenerateRandomId() override { return cluster.environment_.GenerateRandomId(); }
    void Send(uint64_t message_id, pb::ReplicateRequest request, const std::string&) override;
    void CompareAndSwap(const pb::Placement& expected, const pb::Placement& proposed) override;
    // Runs `event` on the state machine, unless the worker has crashed since `generation`.
    void DeliverEvent(int generation, const std::function<void()>& event);

    SimulatedCluster& cluster;
    Worker& worker;
    replication::MemoryReplicaStore store;
    std::optional<replication::ReplicationStateMachine> state_machine;
  };

  struct Worker {
    int node = 0;
    std::string id;
    bool is_running = false;
    int generation = 0;
    int writes_until_crash = 0;
    absl::Duration clock_skew;
    absl::Time lease_renewal_time;
    std::optional<placement::PlacementPlanner> planner;
    pb::ClusterConfig config;  // Persistent.
    // By ID. A retired shard stays, without data or a state machine, because callbacks refer to it.
    std::map<uint32_t, Shard> shards;
  };

  template <typename Response>
  void CallNode(int from, int to, std::function<void(ResponseCallback<Response>)> serve,
                ResponseCallback<Response> callback);
  void SetConfig(pb::ClusterConfig config);
  // Starts and deletes the worker's shards to match its configuration.
  void UpdateShards(Worker& worker);
  void StartWorker(Worker& worker);
  void RunTick(Worker& worker, int generation);
  void RenewLease(Worker& worker);
  void ExpireLeases();
  pb::ReadResponse::Part ServeReadPart(const replication::MemoryReplicaStore& store,
                                       const pb::ReadRequest::Part& request_part,
                                       const pb::Query& query) const;

  SimulatedEnvironment& environment_;
  const DisabledSafetyCheck disabled_check_;
  placement::Topology etcd_;
  bool has_recovered_ = false;
  int completed_resize_count_ = 0;
  std::deque<Worker> workers_;
};

}  // namespace whorl::simulation

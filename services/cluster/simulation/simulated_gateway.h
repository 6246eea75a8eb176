#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "services/cluster/routing/write_retry_policy.h"
#include "services/cluster/simulation/simulated_cluster.h"

namespace whorl::simulation {

// A node that serves clients. It drives the same routing and deduplication state machines as
// routing::Router and the enrollment handler, with callbacks instead of threads.
class SimulatedGateway {
 public:
  using Hits = std::vector<pb::Hit>;
  // Not called if the outcome is unknown, or if the enrollment is a duplicate.
  using WriteCallback = std::function<void(const pb::OperationResult&)>;
  // Receives nothing if a shard is unavailable.
  using SearchCallback = std::function<void(std::optional<Hits>)>;
  using ReadCallback = std::function<void(std::optional<std::vector<pb::QueryResult>>)>;

  SimulatedGateway(int node, SimulatedEnvironment& environment, SimulatedCluster& cluster,
                   DisabledSafetyCheck disabled_check)
      : node_(node),
        environment_(environment),
        cluster_(cluster),
        disabled_check_(disabled_check),
        topology_(cluster.etcd()) {}

  void Write(const pb::Operation& operation, const WriteCallback& callback);
  // Runs `query` on one shard, or on all. `callback` receives nothing if a shard is unavailable.
  void Read(pb::Query query, std::optional<uint32_t> shard_id, ReadCallback callback);
  void Search(pb::ScanQuery scan, SearchCallback callback);
  // An attempt that fails leaves its record pending, as if this node had crashed.
  void EnrollUnlessDuplicate(const pb::Operation& operation, WriteCallback callback);

  void RefreshTopology(const std::function<void()>& callback);
  const placement::Topology& topology() const { return topology_; }
  int node() const { return node_; }

 private:
  struct ActiveRead;
  struct ActiveEnrollment;

  void AttemptWrite(const pb::Operation& operation, routing::WriteRetryPolicy retry_policy,
                    const WriteCallback& callback);
  void AdvanceRead(const std::shared_ptr<ActiveRead>& read);
  void AdvanceEnrollment(const std::shared_ptr<ActiveEnrollment>& enrollment);
  // Returns the hits that conflict with `enrollment`, and aborts some of the pending ones.
  Hits SelectConflicts(const ActiveEnrollment& enrollment, Hits hits);

  const int node_;
  SimulatedEnvironment& environment_;
  SimulatedCluster& cluster_;
  const DisabledSafetyCheck disabled_check_;
  placement::Topology topology_;  // Refreshed only after a failure, so it is often stale.
  bool etcd_reachable_ = true;
};

}  // namespace whorl::simulation

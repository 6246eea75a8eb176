#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>

#include "services/cluster/metadata/cluster_view.h"
#include "services/cluster/routing/worker_directory.h"
#include "services/common/base/periodic_task.h"
#include "services/common/base/request_context.h"
#include "services/common/telemetry/metrics.h"
#include "services/worker/capacity_monitor.h"
#include "services/worker/data_directory.h"
#include "services/worker/membership.h"
#include "services/worker/scan_queue.h"
#include "services/worker/scrubber.h"
#include "services/worker/shard_supervisor.h"
#include "services/worker/worker_options.h"

namespace whorl::worker {

// The worker role: holds replicas of shards and serves WorkerService to other nodes. Thread-safe.
class Worker : public routing::WorkerApi {
 public:
  // Starts loading the replicas in the background. All references must outlive the worker.
  Worker(const WorkerOptions& options, DataDirectory& data_directory, metadata::ClusterView& view,
         routing::WorkerDirectory& workers, telemetry::MetricRegistry& metrics);
  // No call may be in progress. A fully drained worker removes itself from the member list.
  ~Worker() override;

  // Publishes `address` and the worker's health to the cluster until LeaveCluster is called.
  void JoinCluster(std::string address) { membership_.Join(std::move(address)); }
  void LeaveCluster() { membership_.Leave(); }

  // Returns SHARD_UNAVAILABLE until the cluster metadata is valid and every replica is loaded.
  absl::Status CheckReady() const;
  // Returns whether the worker is receiving, or has yet to update, a replica of an under-replicated
  // shard. Requires CheckReady to have succeeded.
  bool IsCatchingUp() const;
  // Returns OK if the worker is ready and is the primary of every shard, DATA_LOSS if a replica has
  // failed, and otherwise SHARD_UNAVAILABLE.
  absl::Status CheckPrimaryOfAllShards() const;

  const DataDirectory& data_directory() const { return data_directory_; }
  // Returns one runner per shard, or none until the cluster configuration is known.
  ShardRunners shard_runners() const { return supervisor_.runners(); }
  const Scrubber& scrubber() const { return scrubber_; }
  int64_t GetMemoryLimitBytes() const { return capacity_.GetMemoryLimitBytes(); }

  const std::string& id() const override { return data_directory_.worker_id(); }

  // The methods of WorkerService; see worker.proto. Each returns SHARD_UNAVAILABLE if `request` is
  // addressed to another worker ID.
  absl::StatusOr<pb::ReadResponse> Read(const base::RequestContext& context,
                                        const pb::ReadRequest& request) override;
  absl::StatusOr<pb::WriteResponse> Write(const base::RequestContext& context,
                                          const pb::WriteRequest& request) override;
  absl::StatusOr<pb::InspectResponse> Inspect(const base::RequestContext& context,
                                              const pb::InspectRequest& request) override;
  absl::StatusOr<pb::ReplicateResponse> Replicate(const base::RequestContext& context,
                                                  const pb::ReplicateRequest& request);

 private:
  // Returns the current topology if `target_worker_id` is this worker and it can serve requests.
  absl::StatusOr<std::shared_ptr<const placement::Topology>> AdmitRequest(
      const std::string& target_worker_id) const;
  // Returns the runners of the layout that serves clients.
  ShardRunners ListCurrentRunners() const;
  bool IsDrained() const;
  void ReconcileState();
  void ScrubReplicas();

  DataDirectory& data_directory_;
  metadata::ClusterView& view_;
  ScanQueue scan_queue_;
  CapacityMonitor capacity_;
  ShardSupervisor supervisor_;
  Membership membership_;
  prometheus::Counter& transfer_bytes_counter_;
  Scrubber scrubber_;
  base::PeriodicTask reconcile_task_;
  base::PeriodicTask scrub_task_;
};

}  // namespace whorl::worker

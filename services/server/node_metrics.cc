#include "services/server/node_metrics.h"

#include <prometheus/metric_family.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "services/common/base/version.h"
#include "services/common/telemetry/metrics.h"
#include "services/worker/resource_limits.h"

namespace whorl::server {
namespace {

// Adds `value` to a gauge. Each scrape has its own registry, so that no series outlives its gallery
// or shard.
void AddGauge(telemetry::MetricRegistry& metrics, const std::string& name, const std::string& help,
              double value, const prometheus::Labels& labels = {}) {
  metrics.AddGaugeFamily(name, help).Add(labels).Increment(value);
}

// Uses the standard names of the Prometheus client libraries.
void CollectProcessMetrics(absl::Time start_time, prometheus::Registry& registry) {
  const auto set_process_gauge = [&](const std::string& name, const std::string& help,
                                     double value) {
    prometheus::BuildGauge()
        .Name("process_" + name)
        .Help(help)
        .Register(registry)
        .Add({})
        .Set(value);
  };
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  prometheus::BuildCounter()
      .Name("process_cpu_seconds_total")
      .Help("User and system CPU time.")
      .Register(registry)
      .Add({})
      .Increment(absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                       absl::DurationFromTimeval(usage.ru_stime)));
  std::error_code error;
  set_process_gauge("open_fds", "Open files and sockets.",
                    std::distance(std::filesystem::directory_iterator("/proc/self/fd", error), {}));
  set_process_gauge("resident_memory_bytes", "Resident memory.", worker::GetResidentBytes());
  set_process_gauge("start_time_seconds", "Start time of the node.",
                    absl::ToUnixSeconds(start_time));
}

void CollectPlacementMetrics(const placement::Topology& topology,
                             telemetry::MetricRegistry& metrics) {
  if (topology.placements.empty()) return;
  AddGauge(metrics, "shard_copies_wanted", "Configured number of replicas per shard.",
           topology.config.replica_count());
  for (const pb::Placement& shard_placement : topology.placements) {
    const auto is_available = [&](const pb::Replica& replica) {
      const auto member = topology.members.find(replica.worker());
      return member != topology.members.end() &&
             !topology.lease_expired_workers.contains(replica.worker()) &&
             !std::ranges::contains(member->second.failed_shards(), shard_placement.shard());
    };
    const prometheus::Labels labels = {
        {"shard", absl::StrCat(shard_placement.shard() - topology.config.first_shard())}};
    AddGauge(metrics, "shard_copies_in_sync", "Replicas that are in sync and on a live worker.",
             std::ranges::count_if(shard_placement.in_sync(), is_available), labels);
    AddGauge(metrics, "shard_epoch", "Increases with each placement change.",
             shard_placement.epoch(), labels);
  }
}

void CollectReplicaMetrics(const placement::Topology& topology, const worker::Worker& worker,
                           telemetry::MetricRegistry& metrics) {
  std::map<std::string, int> replica_count_by_state = {
      {"primary", 0}, {"replica", 0}, {"loading", 0}, {"failed", 0}};
  std::map<uint64_t, index::IndexSize> size_by_gallery_id;
  shard::DatabaseUsage usage;
  int64_t pending_erasure_count = 0;
  for (const auto& runner : worker.shard_runners()) {
    const worker::ShardReplica::View replica = runner->replica().GetView();
    if (runner->has_failed() || !replica.health.ok() ||
        !worker.scrubber().GetCorruption(runner->replica()).ok()) {
      ++replica_count_by_state["failed"];
    } else if (replica.has_files) {
      const bool is_loading = runner->is_loading() || !replica.state.loaded();
      ++replica_count_by_state[is_loading             ? "loading"
                               : runner->is_primary() ? "primary"
                                                      : "replica"];
    }
    if (replica.data == nullptr) continue;
    replica.data->store().AddUsage(usage);
    pending_erasure_count += replica.data->store().CountUnpurgedRemovals().value_or(0);
    if (!runner->is_primary() ||
        !placement::GetCurrentLayout(topology.config).Contains(runner->replica().shard_index()))
      continue;
    for (const auto& [gallery_id, size] : replica.data->GetIndexSizes()) {
      size_by_gallery_id[gallery_id].subject_count += size.subject_count;
      size_by_gallery_id[gallery_id].print_count += size.print_count;
    }
  }
  for (const auto& [state, count] : replica_count_by_state) {
    AddGauge(metrics, "worker_copies", "Shard replicas on this worker.", count, {{"state", state}});
  }
  for (const pb::GalleryRecord& gallery : topology.config.galleries()) {
    const prometheus::Labels labels = {{"gallery", gallery.name()}};
    const index::IndexSize& size = size_by_gallery_id[gallery.id()];
    AddGauge(metrics, "gallery_subjects", "Subjects in the primary replicas on this worker.",
             size.subject_count, labels);
    AddGauge(metrics, "gallery_prints", "Prints in the primary replicas on this worker.",
             size.print_count, labels);
  }
  AddGauge(metrics, "pending_erasures", "Removals whose bytes are still in files.",
           pending_erasure_count);
  AddGauge(metrics, "rocksdb_table_bytes", "The size of the table files.", usage.table_bytes);
  AddGauge(metrics, "rocksdb_pending_compaction_bytes", "Bytes that compaction has yet to rewrite.",
           usage.pending_compaction_bytes);
  AddGauge(metrics, "rocksdb_stalled_stores", "Stores that slow or stop writes.",
           usage.stalled_count);
  for (const auto& [use, bytes] : {std::pair("memtables", usage.memtable_bytes),
                                   std::pair("table_readers", usage.reader_bytes),
                                   std::pair("block_cache", usage.cache_bytes)}) {
    AddGauge(metrics, "rocksdb_memory_bytes", "Memory used by RocksDB.", bytes, {{"use", use}});
  }
}

void CollectCapacityMetrics(const worker::Worker& worker, telemetry::MetricRegistry& metrics) {
  AddGauge(metrics, "memory_limit_bytes", "Memory limit, near which enrollments are rejected.",
           worker.GetMemoryLimitBytes());
  std::error_code error;
  const std::filesystem::space_info space =
      std::filesystem::space(worker.data_directory().path(), error);
  if (error) return;
  AddGauge(metrics, "disk_free_bytes", "Free space on the data directory's file system.",
           space.available);
  AddGauge(metrics, "disk_size_bytes", "Size of the data directory's file system.", space.capacity);
}

class NodeMetricsCollector final : public prometheus::Collectable {
 public:
  NodeMetricsCollector(const std::atomic<bool>& ready, const metadata::ClusterView& view,
                       const worker::Worker* worker)
      : ready_(ready), view_(view), worker_(worker) {}

  std::vector<prometheus::MetricFamily> Collect() const override {
    telemetry::MetricRegistry metrics;
    const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
    CollectProcessMetrics(start_time_, *metrics.registry());
    AddGauge(metrics, "build_info", "Always 1.", 1, {{"version", base::kVersion}});
    AddGauge(metrics, "ready", "1 while the node serves.", ready_ ? 1 : 0);
    AddGauge(metrics, "etcd_reachable", "1 if the latest read of the cluster's metadata succeeded.",
             view_.store_reachable() ? 1 : 0);
    AddGauge(metrics, "etcd_writable", "0 if etcd rejected the latest check for writes.",
             view_.store_writable() ? 1 : 0);
    CollectPlacementMetrics(*topology, metrics);
    if (worker_ != nullptr) {
      CollectReplicaMetrics(*topology, *worker_, metrics);
      CollectCapacityMetrics(*worker_, metrics);
    }
    return metrics.registry()->Collect();
  }

 private:
  const std::atomic<bool>& ready_;
  const metadata::ClusterView& view_;
  const worker::Worker* const worker_;
  const absl::Time start_time_ = absl::Now();
};

}  // namespace

std::shared_ptr<prometheus::Collectable> MakeNodeMetricsCollector(const std::atomic<bool>& ready,
                                                                  const metadata::ClusterView& view,
                                                                  const worker::Worker* worker) {
  return std::make_shared<NodeMetricsCollector>(ready, view, worker);
}

}  // namespace whorl::server

#include "services/cluster/routing/resize_driver.h"

#include <absl/log/log.h>
#include <absl/status/status_macros.h>

#include <algorithm>
#include <future>

#include "services/cluster/metadata/schema.h"
#include "services/common/base/errors.h"

namespace whorl::routing {
namespace {

constexpr absl::Duration kResizePollInterval = absl::Milliseconds(50);
// How long a copier runs before the configuration is checked again.
constexpr absl::Duration kCopyTimeSlice = absl::Seconds(1);
constexpr size_t kMaxConcurrentCopiers = 16;

// Deletes the placements of the shards that `after` has retired. A key that remains is ignored.
void DeleteRetiredPlacements(metadata::MetadataStore& store, const pb::ClusterConfig& after) {
  const absl::StatusOr<metadata::MetadataRecords> records = store.ReadAll();
  for (uint32_t shard_id = 0; records.ok() && shard_id < after.unused_shard(); ++shard_id) {
    const std::string key = metadata::MakePlacementKey(shard_id);
    if (records->contains(key) && placement::IsShardRetired(after, shard_id) &&
        !store.Put(key, "").ok())
      return;
  }
}

}  // namespace

ResizeDriver::ResizeDriver(std::string worker_id, metadata::ClusterView& view,
                           WorkerDirectory& workers)
    : worker_id_(std::move(worker_id)),
      view_(view),
      router_(view, workers),
      task_(kResizePollInterval, [this] { AdvanceResize(); }) {}

void ResizeDriver::AdvanceResize() {
  const std::shared_ptr<const placement::Topology> topology = view_.GetTopology();
  if (!topology->status.ok()) return;
  if (protocol_ && !protocol_->IsForResize(topology->config)) {
    protocol_.reset();
    LOG(INFO) << "the resize has ended, with " << topology->config.shard_count() << " shards of "
              << topology->config.replica_count() << " replicas";
    DeleteRetiredPlacements(view_.store(), topology->config);
  }
  if (!topology->config.has_resize() || topology->placements.front().primary() != worker_id_)
    return;
  if (!protocol_) {
    LOG(INFO) << "resizing the cluster to " << topology->config.resize().shard_count()
              << " shards of " << topology->config.resize().replica_count() << " replicas";
    protocol_.emplace(topology->config);
  }
  ResizeProtocol& protocol = *protocol_;
  absl::Status status = UpdateConfig(protocol);
  if (status.ok()) status = RunCopiers(protocol, *view_.GetTopology());
  const v1::ErrorReason reason = base::GetErrorReason(status);
  if (reason == v1::ERROR_REASON_MEMORY_FULL || reason == v1::ERROR_REASON_DISK_FULL) {
    LOG(ERROR) << "cancelling the resize: " << status.message();
    status = view_.EditConfig([&](const placement::Topology&, pb::ClusterConfig& config) {
      if (protocol.IsForResize(config)) config.clear_resize();
      return absl::OkStatus();
    });
  }
  LOG_IF_EVERY_N_SEC(WARNING, !status.ok() && !absl::IsCancelled(status), 10)
      << "the resize is delayed: " << status.message();
}

absl::Status ResizeDriver::UpdateConfig(ResizeProtocol& protocol) {
  // Editing reads etcd, so the cached topology decides whether to try.
  const std::shared_ptr<const placement::Topology> cached = view_.GetTopology();
  if (pb::ClusterConfig config = cached->config;
      !protocol.AdvanceConfig(*cached, absl::Now(), config)) {
    return absl::OkStatus();
  }
  return view_.EditConfig([&](const placement::Topology& topology, pb::ClusterConfig& config) {
    protocol.AdvanceConfig(topology, absl::Now(), config);
    return absl::OkStatus();
  });
}

absl::Status ResizeDriver::RunCopiers(ResizeProtocol& protocol,
                                      const placement::Topology& topology) {
  const std::vector<ShardCopier*> copiers = protocol.ListDueCopiers(topology);
  const uint64_t seal_version = topology.config.resize().seal_version();
  const base::RequestContext context = {
      .deadline = absl::Now() + (seal_version != 0 ? protocol.seal_timeout() : absl::Minutes(1)),
      .is_cancelled = [&] {
        return is_stopping_ || view_.GetTopology()->config.resize().seal_version() != seal_version;
      }};
  const absl::Time end_time = absl::Now() + kCopyTimeSlice;
  std::atomic<size_t> next_index = 0;
  std::vector<std::future<absl::Status>> statuses(std::min(copiers.size(), kMaxConcurrentCopiers));
  for (std::future<absl::Status>& status : statuses) {
    status = std::async(std::launch::async, [&] {
      absl::Status first_error;
      for (size_t i = next_index++; i < copiers.size(); i = next_index++) {
        first_error.Update(RunCopier(*copiers[i], context, end_time));
      }
      return first_error;
    });
  }
  absl::Status first_error;
  for (std::future<absl::Status>& status : statuses) first_error.Update(status.get());
  return first_error;
}

absl::Status ResizeDriver::RunCopier(ShardCopier& copier, const base::RequestContext& context,
                                     absl::Time end_time) {
  for (const int round_count = copier.round_count();
       copier.round_count() == round_count && absl::Now() < end_time;) {
    if (const auto* operations = std::get_if<std::vector<pb::Operation>>(&copier.action())) {
      ABSL_RETURN_IF_ERROR(copier.OnWriteDone(router_.Write(context, *operations)));
    } else {
      ABSL_ASSIGN_OR_RETURN(
          LinearizableRead::Result result,
          router_.Read(context, std::get<pb::Query>(copier.action()), {copier.shard_id()}));
      copier.OnReadDone(std::move(result.shard_results.front()));
    }
  }
  return absl::OkStatus();
}

}  // namespace whorl::routing

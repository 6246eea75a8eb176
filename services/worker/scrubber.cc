#include "services/worker/scrubber.h"

#include <absl/log/log.h>
#include <absl/time/clock.h>

#include <algorithm>

namespace whorl::worker {

Scrubber::Scrubber(std::string worker_id, absl::Duration interval,
                   telemetry::MetricRegistry& metrics)
    : worker_id_(std::move(worker_id)),
      interval_(interval),
      bytes_counter_(
          metrics.AddCounterFamily("scrubbed_bytes_total", "Bytes verified in the background.")
              .Add({})) {}

bool Scrubber::HasOtherReplica(const placement::Topology& topology, uint32_t shard_index) const {
  return std::ranges::any_of(topology.members, [&](const auto& entry) {
    return entry.first != worker_id_ && !topology.lease_expired_workers.contains(entry.first) &&
           topology.HasWorkingReplica(entry.second, shard_index);
  });
}

int64_t Scrubber::ScrubReplica(ShardReplica& replica, const placement::Topology& topology,
                               int64_t max_bytes) {
  const ShardReplica::View view = replica.GetView();
  if (view.data == nullptr) return 0;
  const uint32_t shard_index = replica.shard_index();
  Progress progress;
  {
    const absl::MutexLock lock(mutex_);
    progress = progress_by_shard_[shard_index];
  }
  if (progress.incarnation != view.state.incarnation())
    progress = {.incarnation = view.state.incarnation()};
  int64_t byte_count = 0;
  if (progress.corruption.ok() && absl::Now() >= progress.due_time) {
    const absl::StatusOr<int64_t> result = view.data->store().Scrub(progress.cursor, max_bytes);
    LOG_IF(ERROR, !result.ok()) << "shard " << shard_index
                                << " failed its scrub: " << result.status().message();
    byte_count = result.value_or(0);
    bytes_counter_.Increment(byte_count);
    if (absl::IsDataLoss(result.status())) progress.corruption = result.status();
    if (!result.ok() || progress.cursor.is_complete) {
      progress.cursor = {};
      progress.due_time = absl::Now() + interval_;
    }
  }
  if (!progress.corruption.ok() && HasOtherReplica(topology, shard_index)) {
    replica.RecordReadStatus(progress.corruption);
  }
  const absl::MutexLock lock(mutex_);
  progress_by_shard_[shard_index] = std::move(progress);
  return byte_count;
}

absl::Status Scrubber::GetCorruption(const ShardReplica& replica) const {
  const uint64_t incarnation = replica.GetView().state.incarnation();
  const absl::MutexLock lock(mutex_);
  const auto entry = progress_by_shard_.find(replica.shard_index());
  return entry != progress_by_shard_.end() && entry->second.incarnation == incarnation
             ? entry->second.corruption
             : absl::OkStatus();
}

}  // namespace whorl::worker

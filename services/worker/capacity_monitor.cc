#include "services/worker/capacity_monitor.h"

#include <absl/log/log.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <utility>

#include "services/common/base/errors.h"
#include "services/worker/resource_limits.h"

namespace whorl::worker {
namespace {

// The remaining memory is reserved for searches, requests and the merging of index blocks.
constexpr double kMaxMemoryFractionForWrites = 0.9;
// Higher than the limit for writes, so that a full worker can rebuild its own replicas.
constexpr double kMaxMemoryFractionForStateTransfer = 0.95;
// Above this, resident memory must not include free blocks, which the allocator otherwise retains.
constexpr double kMemoryFractionForHeapRelease = 0.75;
constexpr absl::Duration kMinHeapReleaseInterval = absl::Seconds(1);
// A release locks the allocator's arenas, so it may take only this fraction of the time.
constexpr double kMaxHeapReleaseTimeFraction = 0.02;

}  // namespace

CapacityMonitor::CapacityMonitor(std::string worker_id, std::filesystem::path data_directory,
                                 int64_t memory_limit_bytes)
    : worker_id_(std::move(worker_id)),
      data_directory_(std::move(data_directory)),
      memory_limit_bytes_(memory_limit_bytes) {}

void CapacityMonitor::RefreshDiskState() { is_disk_full_ = IsDiskFull(data_directory_); }

void CapacityMonitor::RefreshMemoryState() {
  const int64_t limit_bytes = GetMemoryLimitBytes();
  if (const absl::Time start_time = absl::Now();
      start_time >= next_heap_release_time_ &&
      GetResidentBytes() > kMemoryFractionForHeapRelease * limit_bytes) {
    ReleaseFreeHeap();
    next_heap_release_time_ =
        start_time +
        std::max(kMinHeapReleaseInterval, (absl::Now() - start_time) / kMaxHeapReleaseTimeFraction);
  }
  is_memory_full_ = GetResidentBytes() > kMaxMemoryFractionForWrites * limit_bytes;
}

int64_t CapacityMonitor::GetMemoryLimitBytes() const {
  return ResolveMemoryLimit(memory_limit_bytes_);
}

absl::Status CapacityMonitor::CheckWriteCapacity(const placement::Topology& topology,
                                                 uint32_t shard_index) const {
  const pb::Placement* placement = topology.FindPlacement(shard_index);
  if (placement == nullptr) return absl::OkStatus();  // A resize has replaced the shard.
  for (const pb::Replica& replica : placement->in_sync()) {
    const auto member = topology.members.find(replica.worker());
    const bool is_local = replica.worker() == worker_id_;
    if (!is_local && member == topology.members.end()) continue;
    if (is_local ? is_disk_full() : member->second.disk_full()) {
      return base::MakeError(v1::ERROR_REASON_DISK_FULL, "the disk of worker ",
                             topology.GetDisplayName(replica.worker()),
                             " is full: free disk space or add a worker");
    }
    if (is_local ? is_memory_full() : member->second.memory_full()) {
      return base::MakeError(v1::ERROR_REASON_MEMORY_FULL, "worker ",
                             topology.GetDisplayName(replica.worker()),
                             " is near its memory limit: raise --memory-limit or add a worker");
    }
  }
  return absl::OkStatus();
}

absl::Status CapacityMonitor::CheckStateTransferCapacity() const {
  const bool disk_full = is_disk_full();
  if (!disk_full &&
      GetResidentBytes() <= kMaxMemoryFractionForStateTransfer * GetMemoryLimitBytes()) {
    return absl::OkStatus();
  }
  const char* resource = disk_full ? "disk" : "memory";
  LOG_EVERY_N_SEC(WARNING, 60) << "rejecting state transfer: " << resource << " is full";
  return base::ShardUnavailableError("worker ", worker_id_, " cannot store another replica: its ",
                                     resource, " is full");
}

}  // namespace whorl::worker

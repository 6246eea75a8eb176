#pragma once

#include <absl/status/status.h>
#include <absl/time/time.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>

#include "services/cluster/placement/topology.h"

namespace whorl::worker {

// Decides whether a worker has the disk space and memory to accept more data. Thread-safe.
class CapacityMonitor {
 public:
  // `memory_limit_bytes` is interpreted by ResolveMemoryLimit.
  CapacityMonitor(std::string worker_id, std::filesystem::path data_directory,
                  int64_t memory_limit_bytes);

  // These update is_disk_full and is_memory_full, which are initially false.
  void RefreshDiskState();
  // Near the limit, first releases the free heap. Must not be called concurrently with itself.
  void RefreshMemoryState();

  bool is_disk_full() const { return is_disk_full_; }
  bool is_memory_full() const { return is_memory_full_; }
  int64_t GetMemoryLimitBytes() const;

  // Returns DISK_FULL or MEMORY_FULL if that applies to any worker with an in-sync replica of
  // `shard_index`. The state of other workers is taken from `topology`.
  absl::Status CheckWriteCapacity(const placement::Topology& topology, uint32_t shard_index) const;

  // Returns SHARD_UNAVAILABLE, and logs a warning, if this worker cannot store more of a new
  // replica.
  absl::Status CheckStateTransferCapacity() const;

 private:
  const std::string worker_id_;
  const std::filesystem::path data_directory_;
  const int64_t memory_limit_bytes_;
  absl::Time next_heap_release_time_ = absl::InfinitePast();
  std::atomic<bool> is_disk_full_ = false;
  std::atomic<bool> is_memory_full_ = false;
};

}  // namespace whorl::worker

#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <string>

namespace whorl::worker {

struct WorkerOptions {
  std::string zone;
  bool serves_clients = false;     // Whether the node has another role too.
  int thread_count = 1;            // For searches.
  int64_t memory_limit_bytes = 0;  // 0 selects the limit of the machine or cgroup.
  absl::Duration purge_interval = absl::Seconds(10);
  absl::Duration scrub_interval = absl::Hours(24);
  // The delay before replicas are moved after a worker joins.
  absl::Duration membership_debounce = absl::Seconds(1);
  // The delay before replicas are rebuilt after a worker's lease expires.
  absl::Duration rebuild_after = absl::Seconds(30);
};

}  // namespace whorl::worker

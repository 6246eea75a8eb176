#pragma once

#include <absl/time/time.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

namespace whorl::routing {

// Distinguishes a frozen worker from a slow query during one read, so that only the former is
// hedged: a worker that is merely busy still answers an empty request promptly. Not thread-safe.
class LivenessProber {
 public:
  struct Actions {
    std::vector<std::string> workers_to_probe;
    std::vector<std::string> unresponsive_workers;
  };

  void OnQuerySent(const std::string& worker, absl::Time now) {
    WorkerState& state = workers_[worker];
    if (state.query_count++ > 0) return;
    state.first_query_time = now;
    state.next_probe_time = now + kMinProbeInterval;
  }

  void OnQueryDone(const std::string& worker) { --workers_[worker].query_count; }

  void OnProbeDone(const std::string& worker, absl::Time now) {
    WorkerState& state = workers_[worker];
    state.probe_deadline = absl::InfiniteFuture();
    // The interval grows, so that a long query causes few probes.
    state.next_probe_time = now + std::max(kMinProbeInterval, (now - state.first_query_time) / 4);
  }

  // Call it only when no response is waiting to be processed.
  Actions GetDueActions(absl::Time now) {
    Actions actions;
    for (auto& [worker, state] : workers_) {
      if (state.query_count == 0) continue;
      if (state.probe_deadline != absl::InfiniteFuture()) {
        if (now >= state.probe_deadline) actions.unresponsive_workers.push_back(worker);
      } else if (now >= state.next_probe_time) {
        state.probe_deadline = now + kProbeTimeout;
        actions.workers_to_probe.push_back(worker);
      }
    }
    return actions;
  }

 private:
  static constexpr absl::Duration kMinProbeInterval = absl::Milliseconds(30);
  static constexpr absl::Duration kProbeTimeout = absl::Milliseconds(50);

  struct WorkerState {
    int query_count = 0;
    absl::Time first_query_time, next_probe_time;
    absl::Time probe_deadline = absl::InfiniteFuture();  // Finite while a probe is pending.
  };

  std::map<std::string, WorkerState> workers_;
};

}  // namespace whorl::routing

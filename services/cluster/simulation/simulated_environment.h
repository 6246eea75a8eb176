#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <utility>

namespace whorl::simulation {

// The deterministic clock, random generator, event queue and network of a simulation. Nodes are
// identified by integers.
class SimulatedEnvironment {
 public:
  using Event = std::function<void()>;

  explicit SimulatedEnvironment(uint64_t seed) : generator_(seed) {}

  absl::Time now() const { return now_; }
  uint64_t GenerateRandomId() { return generator_() | 1; }
  int SampleIndex(int count) { return generator_() % count; }
  bool SampleOneIn(int count) { return SampleIndex(count) == 0; }
  absl::Duration SampleDuration(absl::Duration max_duration) {
    return max_duration * SampleIndex(1000) / 1000;
  }

  void ScheduleAfter(absl::Duration delay, Event event) {
    events_.emplace(now_ + delay, std::move(event));
  }

  // Runs `event` after `delay`, or later if `node` is paused then.
  void ScheduleOnNode(int node, absl::Duration delay, Event event) {
    ScheduleAfter(delay, [this, node, event = std::move(event)]() mutable {
      if (paused_until[node] <= now_) return event();
      ScheduleOnNode(node, paused_until[node] - now_ + SampleDuration(absl::Milliseconds(20)),
                     std::move(event));
    });
  }

  // Messages can be reordered. With network faults, some are dropped, duplicated or delayed by
  // seconds.
  void DeliverMessage(int from, int to, const Event& event) {
    if (blocked_links.contains({from, to}) || (network_faults_enabled && SampleOneIn(100))) return;
    for (int delivery_count = network_faults_enabled && SampleOneIn(50) ? 2 : 1; delivery_count > 0;
         --delivery_count) {
      const int max_delay_ms =
          network_faults_enabled && SampleOneIn(60) ? 6000 : (SampleOneIn(8) ? 60 : 4);
      ScheduleOnNode(to, SampleDuration(absl::Milliseconds(max_delay_ms)), event);
    }
  }

  void RunFor(absl::Duration duration) {
    const absl::Time end = now_ + duration;
    while (!events_.empty() && events_.begin()->first <= end) {
      const auto next = events_.extract(events_.begin());
      now_ = next.key();
      next.mapped()();
    }
    now_ = end;
  }

  bool network_faults_enabled = false;
  std::multiset<std::pair<int, int>> blocked_links;  // Pairs of source and destination node.
  std::map<int, absl::Time> paused_until;

 private:
  std::mt19937_64 generator_;
  absl::Time now_;
  std::multimap<absl::Time, Event> events_;
};

}  // namespace whorl::simulation

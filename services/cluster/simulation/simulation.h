#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "services/testing/history.h"

namespace whorl::simulation {

// A safety check that a run disables, to test that the history checker detects the consequence.
enum class DisabledSafetyCheck : uint8_t {
  kNone,
  kFsync,              // A power failure discards the latest writes.
  kEpochCheck,         // Replicas accept batches from the primary of any epoch.
  kReadEpochCheck,     // Replicas confirm any requested epoch.
  kDeduplicationWait,  // An enrollment ignores conflicting ones that have higher tokens.
  kSeal,               // A resize replaces shards that still accept writes.
};

struct SimulationReport {
  std::vector<std::string> violations;  // Empty if all invariants held and the cluster recovered.
  test_support::History::OperationCounts counts;
  int fault_count = 0;
  int epoch_count = 0;
  int resize_count = 0;  // Those that were completed.
};

// Runs the production replication, routing, deduplication and resize state machines on a simulated
// clock, network, disks and etcd. Clients enroll, erase and search while faults are injected, and
// then the cluster must recover. Deterministic for a given `seed`.
SimulationReport RunSimulation(uint64_t seed,
                               DisabledSafetyCheck disabled_check = DisabledSafetyCheck::kNone);

}  // namespace whorl::simulation

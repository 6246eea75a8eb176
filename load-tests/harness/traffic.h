#pragma once

#include <absl/time/time.h>
#include <grpcpp/support/status.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace whorl::load_harness {

// Whether a response has the expected subject, omits it, or has another subject.
enum class MatchOutcome : uint8_t { kCorrect, kFalseNonMatch, kFalseMatch };

// One type of call in a scenario.
struct CallType {
  // Called once, from any thread. `outcome` is meaningful only if `status` is OK.
  using DoneCallback = std::function<void(const grpc::Status& status, MatchOutcome outcome)>;

  std::string name;
  double weight = 0;
  // Starts a call asynchronously. `random_value` selects the subject.
  std::function<void(uint64_t random_value, DoneCallback done)> start;
};

// The results of the calls of one type.
struct CallStatistics {
  int64_t sent_count = 0;
  int64_t false_non_match_count = 0;
  int64_t false_match_count = 0;
  std::vector<absl::Duration> success_latencies;
  std::vector<absl::Duration> rejection_latencies;  // Of calls that returned RESOURCE_EXHAUSTED.
  int64_t on_time_count = 0;  // Successes that completed within the run's duration.
  int64_t timeout_count = 0;
  int64_t failure_count = 0;
  std::string last_error;
};

// Sends calls as a Poisson process of `rate` calls per second, regardless of responses. Latency is
// measured from the scheduled time, so it includes stalls of the client. Returns the statistics of
// each call type, after all calls have completed. `seed` selects the calls and their subjects.
std::vector<CallStatistics> RunOpenLoop(std::span<const CallType> call_types, double rate,
                                        absl::Duration duration, uint64_t seed);

// Keeps `concurrency` calls in progress for `duration`, and returns the same statistics.
std::vector<CallStatistics> RunClosedLoop(std::span<const CallType> call_types, int concurrency,
                                          absl::Duration duration, uint64_t seed);

}  // namespace whorl::load_harness

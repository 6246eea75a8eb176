#include "load-tests/harness/traffic.h"

#include <absl/synchronization/mutex.h>
#include <absl/time/clock.h>

#include <random>

namespace whorl::load_harness {
namespace {

class CallSender {
 public:
  CallSender(std::span<const CallType> call_types, absl::Duration duration, uint64_t seed)
      : call_types_(call_types),
        end_time_(absl::Now() + duration),
        generator_(seed),
        results_(call_types.size()) {
    std::vector<double> weights;
    for (const CallType& call_type : call_types) weights.push_back(call_type.weight);
    type_distribution_ = {weights.begin(), weights.end()};
  }

  absl::Time end() const { return end_time_; }

  absl::Duration SampleInterarrivalTime(double rate) {
    return absl::Seconds(std::exponential_distribution(rate)(generator_));
  }

  void SendCall(absl::Time scheduled_time) {
    const int type_index = type_distribution_(generator_);
    {
      const absl::MutexLock lock(mutex_);
      ++active_call_count_;
      ++results_[type_index].sent_count;
    }
    call_types_[type_index].start(
        generator_(),
        [this, type_index, scheduled_time](const grpc::Status& status, MatchOutcome outcome) {
          RecordResult(type_index, scheduled_time, status, outcome);
        });
  }

  void WaitUntilActiveCallsBelow(int limit) {
    const auto is_below_limit = [&] {
      mutex_.AssertReaderHeld();
      return active_call_count_ < limit;
    };
    const absl::MutexLock lock(mutex_, absl::Condition(&is_below_limit));
  }

  std::vector<CallStatistics> WaitForStatistics() {
    WaitUntilActiveCallsBelow(1);
    const absl::MutexLock lock(mutex_);
    return std::move(results_);
  }

 private:
  void RecordResult(int type_index, absl::Time scheduled_time, const grpc::Status& status,
                    MatchOutcome outcome) {
    const absl::Time now = absl::Now();
    const absl::MutexLock lock(mutex_);
    CallStatistics& result = results_[type_index];
    if (status.ok()) {
      result.success_latencies.push_back(now - scheduled_time);
      result.on_time_count += now <= end_time_;
      result.false_non_match_count += outcome == MatchOutcome::kFalseNonMatch;
      result.false_match_count += outcome == MatchOutcome::kFalseMatch;
    } else if (status.error_code() == grpc::RESOURCE_EXHAUSTED) {
      result.rejection_latencies.push_back(now - scheduled_time);
    } else if (status.error_code() == grpc::DEADLINE_EXCEEDED) {
      ++result.timeout_count;
    } else {
      ++result.failure_count;
      result.last_error = status.error_message();
    }
    --active_call_count_;
  }

  const std::span<const CallType> call_types_;
  const absl::Time end_time_;
  std::mt19937_64 generator_;
  std::discrete_distribution<int> type_distribution_;

  absl::Mutex mutex_;
  int active_call_count_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<CallStatistics> results_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::vector<CallStatistics> RunOpenLoop(std::span<const CallType> call_types, double rate,
                                        absl::Duration duration, uint64_t seed) {
  CallSender sender(call_types, duration, seed);
  for (absl::Time scheduled_time = absl::Now(); scheduled_time < sender.end();
       scheduled_time += sender.SampleInterarrivalTime(rate)) {
    absl::SleepFor(scheduled_time - absl::Now());
    sender.SendCall(scheduled_time);
  }
  return sender.WaitForStatistics();
}

std::vector<CallStatistics> RunClosedLoop(std::span<const CallType> call_types, int concurrency,
                                          absl::Duration duration, uint64_t seed) {
  CallSender sender(call_types, duration, seed);
  for (; absl::Now() < sender.end(); sender.WaitUntilActiveCallsBelow(concurrency))
    sender.SendCall(absl::Now());
  return sender.WaitForStatistics();
}

}  // namespace whorl::load_harness

#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/functional/function_ref.h>
#include <absl/random/random.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "services/testing/history.h"
#include "services/testing/test_client.h"

namespace whorl::test_support {

// Client threads that enroll, race duplicate enrollments, erase, replay old requests, search and
// list, and record a History. They use the gallery "default", which must be empty at the start.
class Workload {
 public:
  struct Statistics {
    int64_t failed_search_count = 0;
    int64_t failed_write_count = 0;  // Counts attempts; each failed attempt is retried.
    absl::Duration max_search_latency;
    absl::Duration max_write_latency;  // Includes the retries.
  };

  // Starts the threads. Each sleeps for a small multiple of `call_interval` between its calls.
  explicit Workload(const std::vector<std::string>& server_addresses,
                    absl::Duration call_interval = absl::Milliseconds(40));

  // Sends later calls to `server_addresses`.
  void SetServers(const std::vector<std::string>& server_addresses) ABSL_LOCKS_EXCLUDED(mutex_);

  // Waits for `call_count` more successful enrollments, erasures and searches each. Returns false
  // on timeout.
  bool WaitForProgress(int call_count = 3) const;
  History::OperationCounts GetOperationCounts() const { return history_.GetOperationCounts(); }
  // Returns the statistics and resets them.
  Statistics TakeStatistics();

  // Stops the threads and returns the consistency violations. The servers must be healthy.
  std::vector<std::string> StopAndFindViolations();

 private:
  struct Enrollment {
    std::string subject_id;
    int person_id = 0;
    bool deduplicate = false;
  };

  TestClient SelectRandomClient() ABSL_LOCKS_EXCLUDED(mutex_);
  // Favors recent enrollments. Returns nullopt if there is none.
  std::optional<Enrollment> SelectRandomEnrollment() ABSL_LOCKS_EXCLUDED(mutex_);
  void WriteWithRetries(absl::FunctionRef<absl::Status()> attempt_write);
  void SendEnrollment(const Enrollment& enrollment);
  void EnrollNewSubject(int person_id, std::string_view id_suffix, bool deduplicate);
  void EraseRandomSubject();
  void SearchRandomSubject();

  History history_;
  std::atomic<int> person_count_ = 0;
  std::atomic<bool> stopping_ = false;
  absl::Mutex mutex_;
  std::vector<TestClient> clients_ ABSL_GUARDED_BY(mutex_);
  absl::BitGen random_ ABSL_GUARDED_BY(mutex_);
  std::vector<Enrollment> enrollments_ ABSL_GUARDED_BY(mutex_);
  Statistics statistics_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_;
};

// Concurrently enrolls two impressions of each of `pair_count` persons, one through each client,
// into a new deduplicating gallery named "race". Returns the number of pairs in which one
// enrollment succeeded and the other reported it as a duplicate.
absl::StatusOr<int> RaceDuplicateEnrollments(const TestClient& first_client,
                                             const TestClient& second_client, int pair_count);

}  // namespace whorl::test_support

#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/synchronization/mutex.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace whorl::test_support {

// Records the order of client requests and responses, and checks it against the consistency
// guarantees of docs/cluster.md. Each subject must be enrolled by one request and erased by at most
// one; both may be retried. Record a request before sending it and a response after receiving it. A
// request without a response may take effect at any time. Thread-safe.
class History {
 public:
  using LogicalTime = int64_t;
  using SubjectIds = std::set<std::string>;

  // The numbers of operations that succeeded.
  struct OperationCounts {
    int64_t enrollment_count = 0;
    int64_t erasure_count = 0;
    int64_t search_count = 0;

    void operator+=(const OperationCounts& other) {
      enrollment_count += other.enrollment_count;
      erasure_count += other.erasure_count;
      search_count += other.search_count;
    }
  };

  // Subjects match each other if and only if they have the same `person_id`.
  void RecordEnrollRequest(const std::string& subject_id, int person_id, bool deduplicate);
  void RecordEnrollSuccess(const std::string& subject_id);
  void RecordEraseRequest(const std::string& subject_id);
  void RecordEraseSuccess(const std::string& subject_id);
  void RecordEraseNotFound(const std::string& subject_id);

  // Returns the `request_time` for RecordSearchResponse.
  LogicalTime RecordSearchRequest();
  // Records the result of a search for `person_id`, or of listing all subjects if it is nullopt.
  void RecordSearchResponse(LogicalTime request_time, std::optional<int> person_id,
                            SubjectIds result_ids);

  // Returns a description of each violation. `final_ids` holds all subjects of the cluster once it
  // is healthy and idle.
  std::vector<std::string> FindViolations(const SubjectIds& final_ids) const;

  OperationCounts GetOperationCounts() const;

 private:
  static constexpr LogicalTime kNever = INT64_MAX;

  // Each time is that of the first such event.
  struct Subject {
    int person_id = 0;
    bool deduplicate = false;
    LogicalTime enroll_request_time = kNever;
    LogicalTime enroll_success_time = kNever;
    LogicalTime erase_request_time = kNever;
    LogicalTime erase_success_time = kNever;
    LogicalTime erase_not_found_time = kNever;
  };
  struct Search {
    LogicalTime request_time = 0;
    LogicalTime response_time = 0;
    std::optional<int> person_id;
    SubjectIds result_ids;
  };

  void RecordEvent(const std::string& subject_id, LogicalTime Subject::* event_time)
      ABSL_LOCKS_EXCLUDED(mutex_);
  void CheckSearch(const Search& search, std::vector<std::string>& violations) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CheckDuplicates(const SubjectIds& final_ids, std::vector<std::string>& violations) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  mutable absl::Mutex mutex_;
  LogicalTime now_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::string, Subject> subjects_ ABSL_GUARDED_BY(mutex_);
  std::map<int, SubjectIds> subject_ids_by_person_ ABSL_GUARDED_BY(mutex_);
  std::vector<Search> searches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace whorl::test_support

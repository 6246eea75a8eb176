#pragma once

#include <absl/base/thread_annotations.h>
#include <absl/status/statusor.h>
#include <absl/synchronization/mutex.h>
#include <absl/time/time.h>

#include <cstdint>
#include <functional>
#include <memory>

namespace whorl::base {

// Limits the memory of the requests in progress. Large requests may use only three quarters of it,
// so that they cannot starve small ones. Thread-safe.
class MemoryBudget {
 public:
  struct Releaser {
    int64_t bytes;
    void operator()(MemoryBudget* budget) const;
  };
  // Returns its bytes to the budget when it is destroyed, which must precede the budget's end.
  using Reservation = std::unique_ptr<MemoryBudget, Releaser>;

  // `get_free_bytes`, if set, returns the memory that the process may still allocate.
  explicit MemoryBudget(int64_t capacity_bytes, std::function<int64_t()> get_free_bytes = nullptr)
      : capacity_bytes_(capacity_bytes), get_free_bytes_(std::move(get_free_bytes)) {}

  // Reserves `bytes`, or the whole share of large requests if that is less. Returns OVERLOADED if
  // they are not available within `timeout`, and MEMORY_FULL if a large request exceeds the free
  // memory of the process.
  absl::StatusOr<Reservation> Reserve(int64_t bytes, absl::Duration timeout = absl::ZeroDuration())
      ABSL_LOCKS_EXCLUDED(mutex_);

  int64_t capacity_bytes() const { return capacity_bytes_; }

 private:
  const int64_t capacity_bytes_;
  const std::function<int64_t()> get_free_bytes_;
  absl::Mutex mutex_;
  int64_t reserved_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t large_reserved_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace whorl::base

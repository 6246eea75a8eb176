#include "services/common/base/memory_budget.h"

#include <algorithm>

#include "services/common/base/errors.h"

namespace whorl::base {
namespace {

bool IsLargeReservation(int64_t bytes) { return bytes > 8 << 20; }

}  // namespace

void MemoryBudget::Releaser::operator()(MemoryBudget* budget) const {
  const absl::MutexLock lock(budget->mutex_);
  budget->reserved_bytes_ -= bytes;
  if (IsLargeReservation(bytes)) budget->large_reserved_bytes_ -= bytes;
}

absl::StatusOr<MemoryBudget::Reservation> MemoryBudget::Reserve(int64_t bytes,
                                                                absl::Duration timeout) {
  const int64_t large_capacity_bytes = capacity_bytes_ / 4 * 3;
  bytes = std::min(bytes, large_capacity_bytes);
  const int64_t large_bytes = IsLargeReservation(bytes) ? bytes : 0;
  const auto is_available = [&] {
    mutex_.AssertReaderHeld();
    return reserved_bytes_ + bytes <= capacity_bytes_ &&
           large_reserved_bytes_ + large_bytes <= large_capacity_bytes;
  };
  const absl::MutexLock lock(mutex_);
  if (!mutex_.AwaitWithTimeout(absl::Condition(&is_available), timeout)) {
    return MakeError(v1::ERROR_REASON_OVERLOADED,
                     "request memory limit reached: this request needs ", bytes >> 10,
                     " KiB, and requests in progress use ", reserved_bytes_ >> 10, " of ",
                     capacity_bytes_ >> 10, " KiB; retry with backoff");
  }
  if (large_bytes > 0 && get_free_bytes_) {
    if (const int64_t free_bytes = get_free_bytes_(); free_bytes < bytes) {
      return MakeError(v1::ERROR_REASON_MEMORY_FULL, "this request needs ", bytes >> 20,
                       " MiB, and the node has ", std::max<int64_t>(free_bytes, 0) >> 20,
                       " MiB left: send a smaller request, or raise --memory-limit");
    }
  }
  reserved_bytes_ += bytes;
  large_reserved_bytes_ += large_bytes;
  return Reservation(this, {bytes});
}

}  // namespace whorl::base

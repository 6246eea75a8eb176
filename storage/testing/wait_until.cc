#include "storage/testing/wait_until.h"

#include <absl/time/clock.h>

#include <algorithm>

namespace whorl::storage_testing {

bool WaitUntil(absl::FunctionRef<bool()> condition, absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  for (absl::Duration backoff = absl::Milliseconds(10); !condition();
       backoff = std::min(1.5 * backoff, absl::Milliseconds(200))) {
    if (absl::Now() >= deadline) return false;
    absl::SleepFor(backoff);
  }
  return true;
}

}  // namespace whorl::storage_testing

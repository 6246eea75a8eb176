#pragma once

#include <absl/functional/function_ref.h>
#include <absl/time/time.h>

namespace whorl::storage_testing {

// Polls `condition` until it returns true. Returns false if `timeout` expires first.
bool WaitUntil(absl::FunctionRef<bool()> condition, absl::Duration timeout = absl::Seconds(90));

}  // namespace whorl::storage_testing

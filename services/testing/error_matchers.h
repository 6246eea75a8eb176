#pragma once

#include <gmock/gmock.h>

#include "services/common/base/errors.h"
#include "storage/testing/status_matchers.h"

namespace whorl::test_support {

// Matches a Status or StatusOr by `reason`: the name of its error reason, such as
// "GALLERY_NOT_FOUND", or the name of its code if it has no reason.
MATCHER_P(FailsWith, reason, "") {
  const absl::Status status = storage_testing::GetStatus(arg);
  *result_listener << status;
  return base::GetErrorReasonName(status) == reason;
}

inline auto Succeeds() { return FailsWith("OK"); }

}  // namespace whorl::test_support

#include "services/common/base/request_context.h"

#include <gtest/gtest.h>

namespace whorl::base {
namespace {

TEST(RequestContextTest, CheckActiveReportsDeadlineAndCancellation) {
  EXPECT_TRUE(RequestContext().CheckActive().ok());
  EXPECT_TRUE(
      absl::IsDeadlineExceeded(RequestContext{.deadline = absl::UnixEpoch()}.CheckActive()));
  EXPECT_TRUE(absl::IsCancelled(RequestContext{.is_cancelled = [] { return true; }}.CheckActive()));
}

TEST(RequestContextTest, WithTimeoutOnlyShortensDeadline) {
  const RequestContext expired_context{.deadline = absl::UnixEpoch()};
  EXPECT_EQ(expired_context.WithTimeout(absl::Hours(1)).deadline, absl::UnixEpoch());
  EXPECT_LT(RequestContext().WithTimeout(absl::Hours(1)).deadline, absl::InfiniteFuture());
}

}  // namespace
}  // namespace whorl::base

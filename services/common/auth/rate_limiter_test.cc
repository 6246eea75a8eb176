#include "services/common/auth/rate_limiter.h"

#include <gtest/gtest.h>

#include <random>

#include "services/common/base/errors.h"

namespace whorl::auth {
namespace {

TEST(RateLimiterTest, AdmitsRatePlusOneSecondBurst) {
  RateLimiter limiter;
  std::mt19937 generator(1);
  int admitted_count = 0;
  for (int64_t time_ms = 0; time_ms < 10'000; time_ms += generator() % 20) {
    admitted_count += limiter.TryAcquire("client", 10, absl::FromUnixMillis(time_ms)).ok() ? 1 : 0;
    ASSERT_LE(admitted_count, 10 + time_ms / 100);
  }
  EXPECT_GE(admitted_count, 108);
}

TEST(RateLimiterTest, IdentitiesAreLimitedIndependently) {
  RateLimiter limiter;
  const absl::Time now = absl::UnixEpoch();
  EXPECT_TRUE(limiter.TryAcquire("first", 1, now).ok());
  EXPECT_EQ(base::GetErrorReasonName(limiter.TryAcquire("first", 1, now)), "RATE_LIMITED");
  EXPECT_TRUE(limiter.TryAcquire("second", 1, now).ok());
}

}  // namespace
}  // namespace whorl::auth

#include "services/common/base/concurrency_limiter.h"

#include <gtest/gtest.h>

#include "services/common/base/compute_pool.h"

namespace whorl::base {
namespace {

// Nests requests that end with `outcome` until one is rejected. Returns the number admitted.
int CountAdmittedRequests(ConcurrencyLimiter& limiter, const absl::Status& outcome) {
  int admitted_count = 0;
  const auto run_nested = [&] {
    admitted_count = 1 + CountAdmittedRequests(limiter, outcome);
    return outcome;
  };
  RequestContext context;
  limiter.Run(context, run_nested).IgnoreError();
  return admitted_count;
}

TEST(ConcurrencyLimiterTest, AdaptiveLimitDecreasesOnCancellationAndRecovers) {
  const int max_concurrency = GetCoreCount() + 20;
  ConcurrencyLimiter limiter(max_concurrency, /*adaptive=*/true);
  EXPECT_EQ(CountAdmittedRequests(limiter, absl::OkStatus()), max_concurrency);
  CountAdmittedRequests(limiter, absl::CancelledError());
  EXPECT_EQ(CountAdmittedRequests(limiter, absl::OkStatus()), GetCoreCount() + 2);
  for (int i = 0; i < max_concurrency; ++i) CountAdmittedRequests(limiter, absl::OkStatus());
  EXPECT_EQ(CountAdmittedRequests(limiter, absl::OkStatus()), max_concurrency);
}

TEST(ConcurrencyLimiterTest, FixedLimitIgnoresCancellation) {
  const int max_concurrency = GetCoreCount() + 20;
  ConcurrencyLimiter limiter(max_concurrency, /*adaptive=*/false);
  CountAdmittedRequests(limiter, absl::CancelledError());
  EXPECT_EQ(CountAdmittedRequests(limiter, absl::OkStatus()), max_concurrency);
}

TEST(ConcurrencyLimiterTest, BoundedNumberOfRequestsYieldTheirSlots) {
  ConcurrencyLimiter limiter(1, /*adaptive=*/false);
  RequestContext first, second;
  const auto run_second = [&] {
    EXPECT_FALSE(second.TryYieldSlot());
    return absl::OkStatus();
  };
  const auto run_first = [&] {
    EXPECT_TRUE(first.TryYieldSlot() && first.TryYieldSlot());
    return limiter.Run(second, run_second);
  };
  EXPECT_EQ(limiter.Run(first, run_first), absl::OkStatus());
  EXPECT_EQ(CountAdmittedRequests(limiter, absl::OkStatus()), 1);
}

TEST(ConcurrencyLimiterTest, OneClientCannotExcludeAnother) {
  ConcurrencyLimiter limiter(1, /*adaptive=*/false);
  RequestContext first, second;
  const auto run_nested = [&] {
    EXPECT_FALSE(limiter.Run(second, absl::OkStatus, "a").ok());
    return limiter.Run(second, absl::OkStatus, "b");
  };
  EXPECT_EQ(limiter.Run(first, run_nested, "a"), absl::OkStatus());
}

}  // namespace
}  // namespace whorl::base

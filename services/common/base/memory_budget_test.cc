#include "services/common/base/memory_budget.h"

#include <gtest/gtest.h>

#include "services/common/base/errors.h"
#include "storage/testing/status_matchers.h"

namespace whorl::base {
namespace {

TEST(MemoryBudgetTest, LargeRequestsLeaveMemoryForSmallOnes) {
  MemoryBudget budget(100 << 20);
  const auto reservation = budget.Reserve(200 << 20).value();
  EXPECT_EQ(GetErrorReason(budget.Reserve(10 << 20).status()), v1::ERROR_REASON_OVERLOADED);
  EXPECT_OK(budget.Reserve(1 << 20));
}

TEST(MemoryBudgetTest, DestroyedReservationIsAvailableAgain) {
  MemoryBudget budget(100 << 20);
  for (int i = 0; i < 3; ++i) EXPECT_OK(budget.Reserve(70 << 20));
}

TEST(MemoryBudgetTest, FullProcessAdmitsOnlySmallRequests) {
  MemoryBudget budget(100 << 20, [] { return 0; });
  EXPECT_EQ(GetErrorReason(budget.Reserve(10 << 20).status()), v1::ERROR_REASON_MEMORY_FULL);
  EXPECT_OK(budget.Reserve(1 << 20));
}

}  // namespace
}  // namespace whorl::base

#include "matcher/simd/targets.h"

#include <gtest/gtest.h>

#include <set>
#include <string_view>

#include "matcher/simd/with_avx2.h"

namespace whorl::simd {
namespace {

TEST(TargetsTest, ForEachTargetVisitsDistinctTargetsAndRestoresDispatch) {
  const std::string_view default_target = GetTargetName();
  std::set<std::string_view> visited_targets;
  ForEachTarget([&] { EXPECT_TRUE(visited_targets.insert(GetTargetName()).second); });
  EXPECT_TRUE(visited_targets.contains(default_target));
  EXPECT_EQ(GetTargetName(), default_target);
}

TEST(TargetsTest, DisablingAvx512IsReversible) {
  const std::string_view default_target = GetTargetName();
  SetAvx512Enabled(false);
  EXPECT_FALSE(GetTargetName().starts_with("AVX3"));
  SetAvx512Enabled(true);
  EXPECT_EQ(GetTargetName(), default_target);
}

TEST(RunWithAvx2Test, CallsFunctionOnceAndReturnsItsResult) {
  int call_count = 0;
  EXPECT_EQ(RunWithAvx2([&] { return ++call_count; }), 1);
  EXPECT_EQ(call_count, 1);
}

}  // namespace
}  // namespace whorl::simd

#include "services/cluster/simulation/simulation.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace whorl::simulation {
namespace {

using testing::IsEmpty;

// Returns whether some seed causes a violation whose description starts with `prefix`.
bool FindsViolation(DisabledSafetyCheck disabled_check, std::string_view prefix) {
  for (uint64_t seed = 0; seed < 1000; ++seed) {
    const auto has_prefix = [&](const std::string& violation) {
      return violation.starts_with(prefix);
    };
    if (std::ranges::any_of(RunSimulation(seed, disabled_check).violations, has_prefix))
      return true;
  }
  return false;
}

TEST(SimulationTest, InvariantsHoldAndClusterRecovers) {
  constexpr int kSeedCount = 180;
  test_support::History::OperationCounts counts;
  int resize_count = 0;
  for (uint64_t seed = 0; seed < kSeedCount; ++seed) {
    const SimulationReport report = RunSimulation(seed);
    EXPECT_THAT(report.violations, IsEmpty()) << "seed " << seed;
    counts += report.counts;
    resize_count += report.resize_count;
  }
  EXPECT_GT(resize_count, kSeedCount / 4);
  // A cluster that completed no call would satisfy the invariants trivially.
  EXPECT_GT(std::min({counts.enrollment_count, counts.erasure_count, counts.search_count}),
            3 * kSeedCount);
}

TEST(SimulationTest, RunIsDeterministicForSeed) {
  const SimulationReport first = RunSimulation(7), second = RunSimulation(7);
  EXPECT_EQ(first.epoch_count, second.epoch_count);
  EXPECT_EQ(first.counts.enrollment_count, second.counts.enrollment_count);
  EXPECT_EQ(first.counts.search_count, second.counts.search_count);
}

TEST(SimulationTest, LosesEnrollmentsWithoutFsync) {
  EXPECT_TRUE(FindsViolation(DisabledSafetyCheck::kFsync, "enrolled but not found"));
}

TEST(SimulationTest, LosesEnrollmentsWithoutTheEpochCheck) {
  EXPECT_TRUE(FindsViolation(DisabledSafetyCheck::kEpochCheck, "enrolled but not found"));
}

TEST(SimulationTest, SearchesAreStaleWithoutReadEpochCheck) {
  EXPECT_TRUE(FindsViolation(DisabledSafetyCheck::kReadEpochCheck, "enrolled but not found"));
}

TEST(SimulationTest, ResizeLosesEnrollmentsWithoutSeal) {
  EXPECT_TRUE(FindsViolation(DisabledSafetyCheck::kSeal, "enrolled but not found"));
}

TEST(SimulationTest, AcceptsDuplicatesWithoutTheWait) {
  EXPECT_TRUE(FindsViolation(DisabledSafetyCheck::kDeduplicationWait, "duplicates accepted"));
}

}  // namespace

}  // namespace whorl::simulation

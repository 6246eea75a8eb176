#include "matcher/compare/phase_unwrapping.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>

namespace whorl::compare {
namespace {

constexpr int kPhasePlaneSide = 20;
constexpr float kTurnRadians = 2 * print::kPi;

// Returns the plane of `compute_radians(column, row)`, wrapped to [-pi, pi].
print::Plane<WrappedPhase> MakeWrappedPhases(const auto& compute_radians) {
  print::Plane<WrappedPhase> phases(kPhasePlaneSide, kPhasePlaneSide);
  for (int row = 0; row < kPhasePlaneSide; ++row) {
    for (int column = 0; column < kPhasePlaneSide; ++column) {
      phases.at(column, row) = {
          .radians = std::remainder(compute_radians(column, row), kTurnRadians),
          .confidence = 1,
          .direction = {1, 0}};
    }
  }
  return phases;
}

TEST(PhaseUnwrappingTest, RecoversRandomLinearPhase) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> slope_distribution(-1, 1);
  for (int trial = 0; trial < 20; ++trial) {
    const float x_slope = slope_distribution(random);
    const float y_slope = slope_distribution(random);
    const auto compute_radians = [&](int column, int row) {
      return x_slope * column + y_slope * row;
    };
    print::Plane<WrappedPhase> phases = MakeWrappedPhases(compute_radians);
    UnwrapPhases(std::array{0}, phases);
    for (int index = 0; index < kPhasePlaneSide * kPhasePlaneSide; ++index) {
      ASSERT_NEAR(phases.values[index].radians,
                  compute_radians(index % kPhasePlaneSide, index / kPhasePlaneSide), 1e-3);
    }
  }
}

TEST(PhaseUnwrappingTest, WindingNumberIsNonzeroOnlyAtVortex) {
  const print::Plane<WrappedPhase> phases =
      MakeWrappedPhases([](int column, int row) { return std::atan2(row - 7.5F, column - 4.5F); });
  for (int row = 0; row + 1 < kPhasePlaneSide; ++row) {
    for (int column = 0; column + 1 < kPhasePlaneSide; ++column) {
      EXPECT_EQ(std::abs(ComputeWindingNumber(phases, column, row)), column == 4 && row == 7);
    }
  }
}

}  // namespace
}  // namespace whorl::compare

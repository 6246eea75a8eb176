#include "matcher/index/center.h"

#include <gtest/gtest.h>

#include <cmath>

#include "matcher/index/scales.h"
#include "matcher/index/short_code.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::index {
namespace {

// Returns the location of minutia `index` relative to the estimated center of `features`.
print::Point ToCenteredLocation(const print::FingerprintFeatures& features, int index) {
  const FingerCenter center =
      EstimateCenter(features.field, features.pose.rotation, ComputeNormalizingScale(features));
  return print::ToLocal(print::GetUnitVector(center.rotation),
                        {features.minutiae[index].x - center.location.x,
                         features.minutiae[index].y - center.location.y});
}

TEST(CenterTest, MatedMinutiaeHaveNearlyEqualCenteredLocations) {
  int pair_count = 0, near_count = 0;
  for (int seed = 0; seed < 60; ++seed) {
    std::vector<int> first_ids, second_ids;
    const auto first = synth::GenerateSyntheticPrint(seed, 0, first_ids);
    const auto second = synth::GenerateSyntheticPrint(seed, 1, second_ids);
    const auto shared_id = std::ranges::find_first_of(first_ids, second_ids);
    if (shared_id == first_ids.end()) continue;
    const print::Point a = ToCenteredLocation(first, shared_id - first_ids.begin());
    const print::Point b =
        ToCenteredLocation(second, std::ranges::find(second_ids, *shared_id) - second_ids.begin());
    ++pair_count;
    near_count += std::hypot(a.x - b.x, a.y - b.y) < 40;
  }
  EXPECT_GT(pair_count, 50);
  EXPECT_GT(near_count, 0.8 * pair_count);
}

TEST(CenterTest, FragmentHasLargerErrorThanWholeField) {
  for (int seed = 0; seed < 10; ++seed) {
    print::FingerprintFeatures features = synth::GenerateSyntheticPrint(seed, 0);
    const float whole_error = EstimatePoseError(features).location;
    // Keeps the first 40 foreground cells.
    for (int count = 0; print::RidgeField::Cell& cell : features.field.cells) {
      if (cell.clarity > 0 && ++count > 40) cell = {};
    }
    EXPECT_GE(EstimatePoseError(features).location, whole_error) << seed;
  }
}

TEST(CenterTest, FieldWithoutForegroundGivesFiniteResult) {
  const print::RidgeField field{.column_count = 2, .row_count = 1, .cells = {{}, {}}};
  const FingerCenter center = EstimateCenter(field, 0, 1);
  EXPECT_TRUE(std::isfinite(center.location.x + center.location.y + center.location_error));
}

}  // namespace
}  // namespace whorl::index

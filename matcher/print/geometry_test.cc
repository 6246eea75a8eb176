#include "matcher/print/geometry.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

namespace whorl::print {
namespace {

TEST(GeometryTest, ConvexHullExcludesInteriorMinutiae) {
  const std::vector<Minutia> minutiae = {{0, 0}, {50, 40}, {100, 100}, {0, 100}, {100, 0}};
  using ::testing::FieldsAre;
  EXPECT_THAT(ComputeConvexHull(minutiae),
              ::testing::ElementsAre(FieldsAre(0, 0), FieldsAre(100, 0), FieldsAre(100, 100),
                                     FieldsAre(0, 100)));
}

TEST(GeometryTest, IsNearHullAppliesMargin) {
  const std::vector<Point> hull = {{0, 0}, {100, 0}, {100, 100}, {0, 100}};
  EXPECT_TRUE(IsNearHull(hull, {50, 50}, 10));
  EXPECT_TRUE(IsNearHull(hull, {109, 50}, 10));
  EXPECT_FALSE(IsNearHull(hull, {111, 50}, 10));
}

TEST(GeometryTest, MedianPointIgnoresOutlier) {
  const std::vector<Minutia> minutiae = {{10, 30}, {20, 10}, {8000, 8000}};
  EXPECT_THAT(ComputeMedianPoint(minutiae), ::testing::FieldsAre(20, 30));
}

}  // namespace
}  // namespace whorl::print

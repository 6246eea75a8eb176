#include "matcher/print/reflection.h"

#include <gtest/gtest.h>

namespace whorl::print {
namespace {

FingerprintFeatures MakeAsymmetricPrint() {
  return {.width = 100,
          .height = 100,
          .pose = {.rotation = 10},
          .minutiae = {{.x = 10, .y = 20, .angle = 30}},
          .field = {.left = 12,
                    .column_count = 2,
                    .row_count = 1,
                    .cells = {{.orientation = 5, .clarity = 1}, {.orientation = 70}}}};
}

TEST(ReflectionTest, MirrorPrintIsItsOwnInverse) {
  FingerprintFeatures features = MakeAsymmetricPrint();
  MirrorPrint(features);
  EXPECT_EQ(features.minutiae[0], (Minutia{.x = 89, .y = 20, .angle = 98}));
  MirrorPrint(features);
  EXPECT_EQ(features, MakeAsymmetricPrint());
}

TEST(ReflectionTest, DirectionChangesKeepCoordinates) {
  FingerprintFeatures features = MakeAsymmetricPrint();
  ReverseDirections(features);
  EXPECT_EQ(features.minutiae[0], (Minutia{.x = 10, .y = 20, .angle = 158}));
  NegateDirections(features);
  EXPECT_EQ(features.minutiae[0], (Minutia{.x = 10, .y = 20, .angle = 98}));
}

}  // namespace
}  // namespace whorl::print

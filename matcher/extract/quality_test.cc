#include "matcher/extract/quality.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace whorl::extract {
namespace {

using print::FingerprintFeatures;
using print::Minutia;

TEST(QualityTest, MatchablePrintNeedsFiveDistinctMinutiaLocations) {
  FingerprintFeatures print{.minutiae = std::vector<Minutia>(30)};
  EXPECT_THAT(CheckMatchable(print).message(), ::testing::HasSubstr("too few minutiae"));
  for (int i = 1; i < 5; ++i) print.minutiae[i].x = 20 * i;
  EXPECT_TRUE(CheckMatchable(print).ok());
}

}  // namespace
}  // namespace whorl::extract

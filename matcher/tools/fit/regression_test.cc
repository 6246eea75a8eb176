#include "matcher/tools/fit/regression.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace whorl::fit {
namespace {

using testing::ElementsAre;
using testing::FloatNear;

TEST(RegressionTest, IdentityLinkRecoversLineAndIgnoresZeroFeature) {
  Regression regression(3);
  for (int i = 0; i < 1000; ++i) {
    const float x = i % 10;
    regression.AddExample(std::array<float, 3>{1, x, 0}, 3 + 2 * x);
  }
  EXPECT_THAT(regression.FitWeights(LinkFunction::kIdentity),
              ElementsAre(FloatNear(3, 0.01), FloatNear(2, 0.01), 0));
}

TEST(RegressionTest, LogitLinkRecoversLogOddsOfWeightedExamples) {
  Regression regression(2);
  for (const float x : {-1, 0, 1, 2}) {
    const std::array<float, 2> features{1, x};
    regression.AddExample(features, 1, 1000 * std::exp(2 * x - 1));
    regression.AddExample(features, 0, 1000);
  }
  EXPECT_THAT(regression.FitWeights(LinkFunction::kLogit),
              ElementsAre(FloatNear(-1, 0.01), FloatNear(2, 0.01)));
}

TEST(RegressionTest, WeightsAreFiniteForSeparableExamples) {
  Regression regression(2);
  for (const float x : {-2, -1, 1, 2}) regression.AddExample(std::array<float, 2>{1, x}, x > 0);
  const std::vector<float> weights = regression.FitWeights(LinkFunction::kLogit);
  EXPECT_GT(weights[1], 0);
  EXPECT_LT(weights[1], 10);
}

}  // namespace
}  // namespace whorl::fit

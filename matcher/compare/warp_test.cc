#include "matcher/compare/warp.h"

#include <gtest/gtest.h>

namespace whorl::compare {
namespace {

using print::Point;

PointArray MakeGridSites() {
  PointArray sites(49);
  for (int i = 0; i < sites.size(); ++i) {
    const int column = i % 7, row = i / 7;
    sites.Set(i, Point(column * 40 - 120, row * 40 - 120));
  }
  return sites;
}

TEST(WarpTest, ObservationMovesPredictionAndReducesVariance) {
  const PointArray sites = MakeGridSites();
  Warp warp(sites);
  const float prior_variance = warp.variance(3);
  warp.AddObservation(3, {sites[3].x + 6, sites[3].y}, /*noise_variance=*/prior_variance);
  EXPECT_NEAR(warp.predicted_point(3).x, sites[3].x + 3, 1e-4);
  EXPECT_NEAR(warp.predicted_point(3).y, sites[3].y, 1e-4);
  EXPECT_NEAR(warp.variance(3), prior_variance / 2, 1e-4);
}

// The predictions come from incremental updates and the displacements from the triangular solver.
TEST(WarpTest, DisplacedSitesEqualPredictionsForAnyObservationCount) {
  const PointArray sites = MakeGridSites();
  Warp warp(sites);
  for (int observation_count = 0; observation_count < sites.size(); ++observation_count) {
    PointArray displaced = sites;
    warp.DisplacePoints(displaced, 1);
    for (int i = 0; i < sites.size(); ++i) {
      ASSERT_NEAR(displaced[i].x, warp.predicted_point(i).x, 1e-3) << observation_count;
      ASSERT_NEAR(displaced[i].y, warp.predicted_point(i).y, 1e-3) << observation_count;
    }
    const int site_index = observation_count * 11 % sites.size();
    const Point site = sites[site_index];
    warp.AddObservation(site_index, {1.03F * site.x + site_index % 5, site.y - site_index % 3}, 6);
  }
}

}  // namespace
}  // namespace whorl::compare

#pragma once

#include "matcher/print/geometry.h"

namespace whorl::index {

// A point and a direction that are the same in all impressions of a finger.
struct FingerCenter {
  print::Point location;      // In the print's pixels.
  print::Angle rotation = 0;  // A refinement of Pose::rotation.
  // The scales of the Laplace distributions of the errors, if the pose is approximately right: in
  // pixels after scaling, and in Angle units.
  float location_error = 0;
  float rotation_error = 0;
};

// Estimates the center from a nonempty `field` whose fingertip points approximately to `rotation`.
// Multiplying lengths by `scale` must give a typical ridge period. Thread-safe.
FingerCenter EstimateCenter(const print::RidgeField& field, print::Angle rotation, float scale);

}  // namespace whorl::index

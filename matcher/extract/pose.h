#pragma once

#include "matcher/print/print.h"

namespace whorl::extract {

// Estimates the fingertip's direction from ridge orientation and period. There is no prior for
// upright images, so rotating the image rotates the pose equally.
print::Pose EstimatePose(const print::RidgeField& field);

}  // namespace whorl::extract

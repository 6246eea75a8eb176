#pragma once

#include "matcher/extract/ridge_map.h"
#include "matcher/print/image.h"

namespace whorl::extract {

// The median ridge period of adults, in pixels at 500 ppi.
inline constexpr float kMedianPeriod = 8.7F;

// An image at the working scale, where its ridge period suits the ridge network.
struct WorkingImage {
  float scale = 1;  // The size of `image` relative to the nominal size.
  print::Image image;
  RidgeMap map;
  float period = 0;  // The median ridge period in nominal pixels, or 0 if no ridges are detected.
};

// Resamples `source` to the nominal size, `width` by `height`, and runs the ridge network. If the
// ridge period is outside the network's accurate range, repeats both at the scale that maps it to
// kMedianPeriod. Deterministic and thread-safe.
WorkingImage ComputeWorkingImage(const print::Image& source, int width, int height);

}  // namespace whorl::extract

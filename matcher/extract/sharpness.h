#pragma once

#include <optional>

#include "matcher/print/image.h"
#include "matcher/print/plane.h"

// The Top Sharpening Index (TSI) of Ferrara's thesis, section 2.6.3: the steepness of the steepest
// ridge edges, independent of ridge period and contrast. Bars with ideal edges score 0.375. Blur
// lowers the index, and sensor noise raises it.

namespace whorl::extract {

struct SharpnessMap {
  int window_size = 0;                   // The side length, in pixels.
  print::Plane<float> window_sharpness;  // The TSI per window; 0 unless ridges cover all of it.

  // Returns the mean TSI of the covered windows, or nullopt if there are none.
  std::optional<float> ComputeMean() const;
};

// Returns the TSI of each window of `image`, which should not be resampled because that alters its
// edges. Assumes 500 ppi if the resolution is unknown. Thread-safe.
SharpnessMap ComputeSharpnessMap(const print::Image& image);

inline std::optional<float> ComputeTopSharpeningIndex(const print::Image& image) {
  return ComputeSharpnessMap(image).ComputeMean();
}

}  // namespace whorl::extract

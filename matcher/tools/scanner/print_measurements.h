#pragma once

#include <optional>
#include <span>

#include "matcher/extract/sharpness.h"
#include "matcher/print/image.h"
#include "matcher/print/plane.h"

// Scanner quality measurements on fingerprint images.

namespace whorl::scanner {

struct PrintMeasurements {
  extract::SharpnessMap sharpness;
  std::optional<float> iqm;  // The Image Quality Measure; nullopt unless ridges cover a window.
  int gray_level_count = 0;  // The number of levels with at least one pixel: CNIPA's gray range.
  int gray_range = 0;        // The number of levels with more than 4 pixels: the FBI's gray range.
};

// Returns the measurements of `image`, which must have a resolution. Thread-safe.
PrintMeasurements MeasurePrint(const print::Image& image);

// Returns the mean sharpness in each region of the platen, or 0 where no print covers a window.
// `prints` must not be empty, and their images must all have the same size and resolution `ppi`.
print::Plane<float> ComputeRegionSharpness(std::span<const PrintMeasurements> prints, float ppi);

}  // namespace whorl::scanner

#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "matcher/print/image.h"

// Measurements on images of periodic targets (Ferrara's thesis, sections 2.2 and 2.6.1). Each
// target must fill its image and may be rotated; each image must have its nominal resolution.
// `frequency` is that of the target, in cycles/mm. The functions return INVALID_ARGUMENT if the
// image has no stripes of that frequency.

namespace whorl::scanner {

// Return the modulation (max - min) / (max + min) of eq. 2.14. Noise is averaged out first: by
// fitting a sinusoid for a sine target, and by averaging all cycles by phase for a bar target.
absl::StatusOr<float> MeasureSineModulation(const print::Image& image, double frequency);
absl::StatusOr<float> MeasureBarModulation(const print::Image& image, double frequency);

// The geometry of a ruling: a target with dark and light bars of equal width. Lengths are in
// inches at the nominal resolution.
struct RulingGeometry {
  struct Distance {
    float actual = 0;
    float measured = 0;
  };

  bool has_vertical_bars = false;
  float ppi = 0;  // Measured across the bars.
  // The distances between adjacent bars and between bars `kRegionInches` apart, over the image.
  std::vector<Distance> across_distances;
  // The peak-to-peak deviation of each bar from a straight line, over at most 1.5 inches.
  std::vector<float> along_errors;

  // Returns the maximum of CNIPA's D_Rel over `across_distances`.
  float ComputeMaxRelativeError() const;
};

// Returns the geometry of `ruling`. Also returns INVALID_ARGUMENT if its period is below 8 pixels
// or too few bars are detected.
absl::StatusOr<RulingGeometry> MeasureGeometry(const print::Image& ruling, double frequency);

}  // namespace whorl::scanner

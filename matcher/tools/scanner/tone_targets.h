#pragma once

#include <absl/status/statusor.h>

#include <span>

#include "matcher/print/image.h"

// Measurements on images of uniform gray targets (Ferrara's thesis, section 2.2). Each target must
// fill its image, and each image must have a resolution.

namespace whorl::scanner {

// Gray level differences, measured in regions of `kRegionInches` square.
struct Uniformity {
  float line_difference_p99 = 0;    // D_RC: between the means of adjacent rows or columns.
  float pixel_deviation_p99 = 0;    // D_PP: between a pixel and the mean of its region.
  float pixel_deviation_p999 = 0;   // The 99.9th percentile of D_PP.
  float max_region_difference = 0;  // D_SA: between the means of two regions.
  float signal_to_noise = 0;        // The minimum over all regions.
};

struct FlatFields {
  Uniformity dark;
  Uniformity light;
};

// Returns the uniformity of both targets, or INVALID_ARGUMENT if the images differ in size, are
// smaller than a region or are clipped, or if `dark` is not darker than `light`.
absl::StatusOr<FlatFields> MeasureFlatFields(const print::Image& dark, const print::Image& light);

struct GrayStep {
  double reflectance = 0;  // In any unit.
  double mean_gray = 0;
};

// Returns D_Lin, the maximum residual of `steps` from their least-squares line, in gray levels.
// Returns INVALID_ARGUMENT for fewer than 5 distinct reflectances, or if the gray level does not
// increase with reflectance.
absl::StatusOr<float> MeasureLinearity(std::span<const GrayStep> steps);

}  // namespace whorl::scanner

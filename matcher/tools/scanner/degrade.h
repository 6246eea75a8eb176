#pragma once

#include <cstdint>

#include "matcher/print/image.h"

namespace whorl::scanner {

// The scanner degradations of Ferrara's thesis, section 2.4. A value of 0 disables a degradation.
struct Degradation {
  float area_mm2 = 0;          // The area of a centered crop with the image's aspect ratio.
  float resolution_error = 0;  // Relative; subtracted at enrollment and added at verification.
  float distortion = 0;        // Barrel distortion, as the approximate relative distance error.
  float cutoff_frequency = 0;  // The half-response frequency in cycles/mm (eq. 2.7).
  float signal_to_noise = 0;   // For a signal of 247 gray levels.
  float gray_level_count = 0;  // The number of gray levels after quantization.

  // Returns whether the result of `DegradeImage` depends on its `role`.
  bool DependsOnRole() const { return resolution_error != 0 || distortion != 0; }
};

enum class ScannerRole : uint8_t { kEnrollment, kVerification };

// Returns `image` as captured by the worst-case scanner for `degradation` (table 2.3). `image` must
// have a resolution; the result keeps that nominal resolution.
print::Image DegradeImage(print::Image image, const Degradation& degradation, ScannerRole role,
                          uint64_t noise_seed);

}  // namespace whorl::scanner

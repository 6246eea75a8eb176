#pragma once

#include <cstdint>

#include "matcher/compare/finger_template.h"
#include "matcher/print/print.h"
#include "matcher/tools/synth/synthetic_print.h"

namespace whorl::samples {

// Returns the features of one synthetic finger. Prints with equal `finger_seed` match.
inline print::FingerprintFeatures MakeTestPrint(uint64_t finger_seed,
                                                print::FingerPosition position, int quality = 80) {
  print::FingerprintFeatures features =
      synth::GenerateSyntheticPrint(finger_seed, /*impression_index=*/0);
  features.position = position;
  features.quality = quality;
  return features;
}

inline compare::FingerTemplate MakeTestTemplate(uint64_t finger_seed,
                                                print::FingerPosition position) {
  return compare::MakeTemplate(MakeTestPrint(finger_seed, position));
}

}  // namespace whorl::samples

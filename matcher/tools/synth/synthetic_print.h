#pragma once

#include <cstdint>
#include <vector>

#include "matcher/print/print.h"

namespace whorl::synth {

// Returns the features of one impression of a synthetic finger, generated without an image.
// Impressions with the same `finger_seed` are mated; all others are non-mated. The finger position
// is unknown. Deterministic and thread-safe.
print::FingerprintFeatures GenerateSyntheticPrint(uint64_t finger_seed, uint64_t impression_index);

// As above, and sets `minutia_ids` to the ground truth: for each genuine minutia, an ID that is
// the same in every impression. The remaining minutiae, at the end of the result, are spurious.
print::FingerprintFeatures GenerateSyntheticPrint(uint64_t finger_seed, uint64_t impression_index,
                                                  std::vector<int>& minutia_ids);

// As above, for the finger at `position` of a synthetic subject. The result has that position.
print::FingerprintFeatures GenerateSyntheticPrint(uint64_t subject_seed,
                                                  print::FingerPosition position,
                                                  uint64_t impression_index);

}  // namespace whorl::synth

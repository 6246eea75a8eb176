#pragma once

#include <array>
#include <cstdint>

#include "matcher/compare/alignment.h"

namespace whorl::compare {

// The features of an aligned pair of prints, from which the log odds are computed.
struct ComparisonFeatures {
  enum Feature : uint8_t {
    kConstant,
    kCylinderScore,           // The MCC global score, with relaxation.
    kLogPossiblePairCount,    // Accounts for chance pairs in large prints.
    kPairCount,               // The number of paired minutiae.
    kPairLogLikelihoodRatio,  // The sum over the pairs.
    kPairCylinderSimilarity,  // The sum over the pairs.
    kTypeAgreement,           // Pairs of equal type minus pairs of different type.
    kCrowding,           // Adjacent parallel pairs, which arise by chance near cores and in noise.
    kUnpaired,           // Unpaired minutiae inside the other print's foreground.
    kUnpairedNearPairs,  // Those near pairs, which distortion cannot explain.
    kOrientationError,   // Mean ridge orientation error, in [0, 1]. Requires ridge fields.
    kPeriodError,        // Mean ridge period error, in [0, 1]. Requires ridge fields.
    kOverlap,            // The clarity-weighted count of cells behind those two means.
    kFeatureCount,
  };

  std::array<float, kFeatureCount> values{};
};

// Returns every feature except kCylinderScore, which is left 0.
ComparisonFeatures ComputeComparisonFeatures(const PrintPair& prints, const Alignment& alignment);

}  // namespace whorl::compare

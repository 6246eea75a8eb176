#pragma once

#include <array>
#include <cstdint>

#include "matcher/compare/log_odds.h"
#include "matcher/print/print.h"

namespace whorl::compare {

// The features of a pair of prints whose ridge maps have been superimposed. The local correlation
// is the mean cosine of the phase difference over about two ridge periods. Areas are in cells,
// weighted by clarity.
struct RidgeFeatures {
  enum Feature : uint8_t {
    kConstant,
    kMinutiaLogOdds,  // This and the next three come from the minutia comparison.
    kCylinderScore,
    kLogPossiblePairCount,
    kLogEffectiveMinutiaCount,
    kCorrelatedFraction,        // The mean excess of the local correlation over 0.6.
    kHighlyCorrelatedFraction,  // The mean excess over 0.8.
    kCorrelatedCurvedArea,      // The sum of the excess over 0.6, weighted by ridge curvature.
    kConfirmedPairCount,        // Minutiae that coincide, weighted by the local correlation.
    kVortexCount,               // Points at which one print has an extra ridge.
    kMeanRefinement,            // In ridge periods, from the minutiae's mapping to the ridges'.
    kOrientationError,          // The mean after the refinement, in [0, 1].
    kFeatureCount,
  };

  std::array<float, kFeatureCount> values{};
};

// Returns whether ComputeRidgeFeatures accepts the arguments.
inline bool CanVerifyRidges(const print::FingerprintFeatures& a,
                            const print::FingerprintFeatures& b, const ComparisonResult& result) {
  return !a.field.phases.empty() && !b.field.phases.empty() && !result.pairs.empty();
}

// Superimposes the ridge maps of `a` and `b`, starting from the minutia pairs of `result`.
// Symmetric in `a` and `b`, deterministic and thread-safe. Takes about eight times as long as
// ComputeLogOdds.
RidgeFeatures ComputeRidgeFeatures(const print::FingerprintFeatures& a,
                                   const print::FingerprintFeatures& b,
                                   const ComparisonResult& result);

}  // namespace whorl::compare

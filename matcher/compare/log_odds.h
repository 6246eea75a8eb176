#pragma once

#include <array>
#include <optional>
#include <vector>

#include "matcher/compare/comparison_features.h"
#include "matcher/compare/finger_template.h"

namespace whorl::compare {

// The log odds that two prints are mated is the dot product of these weights and the features.
using FeatureWeights = std::array<float, ComparisonFeatures::kFeatureCount>;

// The result for the best alignment of two prints.
struct ComparisonResult {
  float log_odds = 0;
  // Approximately the number of reliable minutiae: the geometric mean over both prints.
  float effective_minutia_count = 0;
  ComparisonFeatures features;
  std::vector<mcc::ScoredPair> pairs;  // As in Alignment::pairs.
};

// Orders two prints, the one with fewer minutiae first. Comparing in this order is symmetric, and
// faster than in the other.
bool PrecedesInCanonicalOrder(const print::FingerprintFeatures& a,
                              const print::FingerprintFeatures& b);

// Compares the cylinders of `a` and `b`, aligns the prints from the best cylinder pairs, and
// applies `weights` to the resulting features. Returns nullopt if no cylinder pair has positive
// similarity, or if ComparisonFeatures::kCylinderScore is below `min_cylinder_score`. Symmetric in
// `a` and `b`. Thread-safe.
std::optional<ComparisonResult> ComputeLogOdds(const FingerTemplate& a, const FingerTemplate& b,
                                               const FeatureWeights& weights,
                                               float min_cylinder_score = 0);

}  // namespace whorl::compare

#include "matcher/score/multiple_testing.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "matcher/score/fitted.h"

namespace whorl::score {
namespace {

constexpr double kScorePerNat = 10 / std::numbers::ln10;
// The Bonferroni weight of the best finger's test; the test on the sum gets the remainder.
constexpr double kBestFingerWeight = 0.25;

// Returns a lower bound on -ln P(X > `value`) for a gamma variable X with `shape` and unit scale.
// The bound is tight in the tail, where thresholds lie.
double ComputeGammaTailNats(double shape, double value) {
  if (value <= shape) return 0;
  int sign = 0;
  return std::max(
      0.0, value - shape * std::log(value) + lgamma_r(shape, &sign) + std::log(value - shape + 1));
}

}  // namespace

double ApplyBonferroniCorrection(double score, int comparison_count) {
  return ApplyWeightedBonferroni(score, 1.0 / std::max(comparison_count, 1));
}

double ApplyWeightedBonferroni(double score, double weight) {
  return std::max(0.0, score + 10 * std::log10(weight));
}

double FuseFingerScores(std::span<const double> scores) {
  if (scores.size() <= 1) return scores.empty() ? 0 : scores.front();
  // Non-mated scores are exponentially distributed, so a sum of independent ones is gamma
  // distributed. Correlation inflates the variance, which is modeled as a smaller shape and a
  // larger scale.
  const double variance_inflation = 1 + (scores.size() - 1) * kFingerCorrelation;
  const double sum = std::reduce(scores.begin(), scores.end()) / kScorePerNat;
  const double sum_score = kScorePerNat * ComputeGammaTailNats(scores.size() / variance_inflation,
                                                               sum / variance_inflation);
  return std::max(
      ApplyWeightedBonferroni(sum_score, 1 - kBestFingerWeight),
      ApplyWeightedBonferroni(ApplyBonferroniCorrection(std::ranges::max(scores), scores.size()),
                              kBestFingerWeight));
}

}  // namespace whorl::score

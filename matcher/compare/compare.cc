#include "matcher/compare/compare.h"

#include <algorithm>

#include "matcher/compare/fitted.h"
#include "matcher/mcc/similarity.h"

namespace whorl::compare {
namespace {

using mcc::ComputeCylinderSimilarities;
using mcc::ScoredPair;
using mcc::SelectTopPairs;
using pores::MatchPores;
using pores::PointCorrespondence;
using pores::PoreMatch;
using print::FingerprintFeatures;

// Below this log likelihood ratio, a minutia pair is barely more likely in mated prints.
constexpr float kMinReportedLogRatio = 1;

// Pores are compared around at most kMaxAlignedOrigins aligned minutiae. A partial print, with at
// most about half of a finger's minutiae, is often misaligned, so the most similar cylinder pairs
// are added as origins.
constexpr size_t kMaxAlignedOrigins = 8;
constexpr size_t kMaxPartialPrintMinutiae = 20;
constexpr size_t kMaxPartialPrintOrigins = 32;
// Pores multiply the odds, which keeps the score calibrated if the mean factor of non-mated pairs
// is at most 1. The pore test has weight 0.1, so a mated pair without visible pores loses only 0.5.
constexpr double kPoreScoreOffset = 10;
constexpr double kMaxPorePenalty = 0.5;

// Half of the non-mated pairs of images have a lower cylinder score, and almost no mated pair that
// could match, so they are not aligned. Prints with fewer minutiae are always aligned.
constexpr float kMinImageCylinderScore = 0.08F;
constexpr size_t kMinEarlyRejectMinutiae = 15;

// Subtracted from a score at another scale, so that it raises the false match rate by at most 10%.
constexpr double kAlternateScalePenalty = 10;
// Most mated periods differ by less than kMinPeriodRatio, so such a ratio suggests a wrong
// resolution or growth.
constexpr float kMinPeriodRatio = 1.1F;
// From this ratio on, cylinders do not match across scales. The score at the stated scale then
// produces almost no false matches, which leaves more of the false match rate to the other scale.
constexpr float kLargePeriodRatio = 1.25F;
constexpr double kLargeRatioPenalty = 5;
// Bounds the size of a rescaled print.
constexpr float kMaxPeriodRatio = 3;
// Above this second scale (a period below 5.5 pixels), minutiae are denser than the score's
// calibration allows for.
constexpr int kMaxCalibratedSecondScale = 101;

const FingerModel& SelectModel(const FingerTemplate& a, const FingerTemplate& b) {
  return HaveRidgeFields(a.print, b.print) ? kImageModel : kMinutiaeModel;
}

bool BothHavePores(const FingerTemplate& a, const FingerTemplate& b) {
  return !a.print.pores.empty() && !b.print.pores.empty();
}

PoreMatch MatchPoresAround(const FingerTemplate& a, const FingerTemplate& b,
                           std::vector<ScoredPair> origins) {
  if (b.print.pores < a.print.pores) {  // A fixed order makes the result symmetric.
    for (ScoredPair& origin : origins) std::swap(origin.a, origin.b);
    PoreMatch match = MatchPoresAround(b, a, std::move(origins));
    for (PointCorrespondence& control_point : match.control_points)
      std::swap(control_point.a, control_point.b);
    return match;
  }
  origins.resize(std::min(origins.size(), kMaxAlignedOrigins));
  if (std::min(a.print.minutiae.size(), b.print.minutiae.size()) > kMaxPartialPrintMinutiae) {
    return MatchPores(a.print, b.print, origins);
  }
  for (const ScoredPair& pair : SelectTopPairs(
           ComputeCylinderSimilarities(a.cylinders(), b.cylinders()), kMaxPartialPrintOrigins)) {
    const auto is_same_pair = [&](const ScoredPair& other) {
      return other.a == pair.a && other.b == pair.b;
    };
    if (origins.size() < kMaxPartialPrintOrigins && std::ranges::none_of(origins, is_same_pair))
      origins.push_back(pair);
  }
  return MatchPores(a.print, b.print, origins);
}

struct ScoredAlignment {
  double score = 0;
  std::vector<ScoredPair> pairs;
};

ScoredAlignment CompareAtOneScale(const FingerTemplate& a, const FingerTemplate& b) {
  const FingerModel& model = SelectModel(a, b);
  const bool can_reject_early =
      HaveRidgeFields(a.print, b.print) && !BothHavePores(a, b) &&
      std::min(a.print.minutiae.size(), b.print.minutiae.size()) >= kMinEarlyRejectMinutiae;
  std::optional<ComparisonResult> result =
      ComputeLogOdds(a, b, model.weights, can_reject_early ? kMinImageCylinderScore : 0);
  if (!result) return {};
  double score = model.ComputeScore(*result);
  if (score >= RidgeModel::kMinScore && CanVerifyRidges(a.print, b.print, *result)) {
    score = kRidgeModel.ComputeScore(ComputeRidgeFeatures(a.print, b.print, *result),
                                     result->effective_minutia_count);
  }
  if (BothHavePores(a, b)) {
    const double pore_score = MatchPoresAround(a, b, result->pairs).score;
    score = std::max(0.0, score + std::max(-kMaxPorePenalty, pore_score - kPoreScoreOffset));
  }
  return {score, std::move(result->pairs)};
}

// Images of equal size come from the same scanner model, so an error in its resolution cancels out.
bool HaveEqualSize(const FingerprintFeatures& a, const FingerprintFeatures& b) {
  return a.width == b.width && a.height == b.height;
}

// Compares `a` and `b` after rescaling the one whose period is farther from the median.
ScoredAlignment CompareRescaled(const FingerTemplate& a, const FingerTemplate& b) {
  const bool should_rescale_a =
      (a.ridge_period > b.ridge_period) ==
      (a.ridge_period * b.ridge_period > kMedianRidgePeriod * kMedianRidgePeriod);
  const FingerTemplate &source = should_rescale_a ? a : b, &other = should_rescale_a ? b : a;
  const float factor = other.ridge_period / source.ridge_period;
  FingerTemplate scaled = ScaleTemplate(source, factor);
  const auto compare_scaled = [&] {
    return should_rescale_a ? CompareAtOneScale(scaled, b) : CompareAtOneScale(a, scaled);
  };
  ScoredAlignment alignment = compare_scaled();
  if (alignment.score < RidgeModel::kMinScore || source.print.field.phases.empty())
    return alignment;
  scaled.print = ScalePrint(source.print, factor);
  return compare_scaled();
}

// Returns the comparison at the scale that equalizes the ridge periods, with its penalty, or
// nullopt if the periods do not suggest different scales.
std::optional<ScoredAlignment> CompareAtEqualPeriods(const FingerTemplate& a,
                                                     const FingerTemplate& b) {
  if (!HaveRidgeFields(a.print, b.print)) return std::nullopt;
  const auto [min_period, max_period] = std::minmax(a.ridge_period, b.ridge_period);
  const float ratio = max_period / min_period;
  const bool has_equal_size = HaveEqualSize(a.print, b.print);
  if (ratio < (has_equal_size ? kLargePeriodRatio : kMinPeriodRatio)) return std::nullopt;
  if (ratio > kMaxPeriodRatio) return std::nullopt;
  const bool is_large_ratio = ratio >= kLargePeriodRatio;
  ScoredAlignment alignment = is_large_ratio
                                  ? CompareRescaled(NormalizeCylinders(a), NormalizeCylinders(b))
                                  : CompareRescaled(a, b);
  alignment.score -=
      is_large_ratio && !has_equal_size ? kLargeRatioPenalty : kAlternateScalePenalty;
  return alignment;
}

// Returns the comparison at the pair's one alternate scale, with its penalty; a score of 0 if the
// pair has none.
ScoredAlignment CompareAtAlternateScale(const FingerTemplate& a, const FingerTemplate& b) {
  if (a.rescaled.empty() || b.rescaled.empty()) {
    if (std::optional<ScoredAlignment> alignment = CompareAtEqualPeriods(a, b)) {
      return std::move(*alignment);
    }
  }
  if (a.rescaled.empty() && b.rescaled.empty()) return {};
  ScoredAlignment alignment = CompareAtOneScale(a.rescaled.empty() ? a : a.rescaled[0],
                                                b.rescaled.empty() ? b : b.rescaled[0]);
  alignment.score -= kAlternateScalePenalty;
  return alignment;
}

ScoredAlignment CompareAtBestScale(const FingerTemplate& a, const FingerTemplate& b) {
  const bool is_too_dense =
      HaveRidgeFields(a.print, b.print) &&
      std::max(a.print.second_scale, b.print.second_scale) > kMaxCalibratedSecondScale;
  ScoredAlignment stated = is_too_dense ? ScoredAlignment{} : CompareAtOneScale(a, b);
  ScoredAlignment alternate = CompareAtAlternateScale(a, b);
  return std::move(alternate.score > stated.score ? alternate : stated);
}

}  // namespace

double CompareFingers(const FingerTemplate& a, const FingerTemplate& b) {
  return CompareAtBestScale(a, b).score;
}

std::optional<PoreMatch> ComparePores(const FingerTemplate& a, const FingerTemplate& b) {
  if (!BothHavePores(a, b)) return std::nullopt;
  const std::optional<ComparisonResult> result = ComputeLogOdds(a, b, SelectModel(a, b).weights);
  return result ? MatchPoresAround(a, b, result->pairs) : PoreMatch{};
}

std::vector<MinutiaPair> FindPairedMinutiae(const FingerTemplate& a, const FingerTemplate& b) {
  std::vector<MinutiaPair> minutia_pairs;
  for (const ScoredPair& pair : CompareAtBestScale(a, b).pairs) {
    if (pair.similarity > kMinReportedLogRatio) minutia_pairs.push_back({pair.a, pair.b});
  }
  return minutia_pairs;
}

}  // namespace whorl::compare

#include "matcher/tools/model/score_model.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace whorl::model {
namespace {

constexpr double kMinProbability = 1e-30;

struct CountMass {
  int count = 0;
  double probability = 0;
};

double ComputeBinomialProbability(int count, int trial_count, double rate) {
  return count < 0 || count > trial_count
             ? 0
             : std::pow(10, ComputeLog10Binomial(count, trial_count, rate));
}

std::vector<CountMass> ListLikelyCounts(int trial_count, double rate) {
  std::vector<CountMass> counts;
  for (int count = 0; count <= trial_count; ++count) {
    const double probability = ComputeBinomialProbability(count, trial_count, rate);
    if (probability >= kMinProbability) counts.push_back({count, probability});
  }
  return counts;
}

// Summed over the ways to reach them, eqs. 17 to 20 are two independent binomials: an enrolled
// cell matches if its feature is seen again or a false one falls there, and every other cell holds
// a false one or not.
absl::StatusOr<std::vector<ScoreMass>> ComputeScoreDistribution(const SegmentModel& model,
                                                                double reliability,
                                                                double false_detection_rate) {
  const auto unmatched_counts =
      ListLikelyCounts(model.cell_count - model.enrolled_count, false_detection_rate);
  std::vector<ScoreMass> masses;
  double total = 0;
  for (const CountMass& match :
       ListLikelyCounts(model.enrolled_count, std::lerp(false_detection_rate, 1, reliability))) {
    for (const CountMass& other : unmatched_counts) {
      const int detected_count = match.count + other.count;
      const double probability = match.probability * other.probability;
      if (detected_count > model.max_feature_count || probability < kMinProbability) continue;
      masses.push_back({ComputeFeatureScore(match.count, model.enrolled_count, detected_count,
                                            model.max_feature_count),
                        probability});
      total += probability;
    }
  }
  if (total < 0.5) {
    return absl::InvalidArgumentError(
        absl::StrCat("over half of all scans would exceed the maximum of ", model.max_feature_count,
                     " features: increase it"));
  }
  std::ranges::sort(masses, std::greater(), &ScoreMass::score);
  std::vector<ScoreMass> merged;
  for (const ScoreMass& mass : masses) {
    if (merged.empty() || merged.back().score != mass.score) merged.push_back({mass.score});
    merged.back().probability += mass.probability / total;
  }
  return merged;
}

// Each rate is summed from its own tail, so that a tiny one is not lost in 1 - x.
evaluation::ErrorCurve ToErrorCurve(const std::vector<ScoreMass>& genuine,
                                    const std::vector<ScoreMass>& impostor) {
  std::vector<double> rejected(genuine.size() + 1);
  for (size_t g = genuine.size(); g-- > 0;) rejected[g] = rejected[g + 1] + genuine[g].probability;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  std::vector<evaluation::OperatingPoint> points = {{.threshold = kInfinity, .fmr = 0, .fnmr = 1}};
  double accepted = 0;
  for (size_t g = 0, i = 0; g < genuine.size() || i < impostor.size();) {
    const double threshold = std::max(g < genuine.size() ? genuine[g].score : -kInfinity,
                                      i < impostor.size() ? impostor[i].score : -kInfinity);
    if (g < genuine.size() && genuine[g].score == threshold) ++g;
    if (i < impostor.size() && impostor[i].score == threshold) {
      accepted += impostor[i++].probability;
    }
    points.push_back({threshold, std::min(accepted, 1.0), std::min(rejected[g], 1.0)});
  }
  return evaluation::ErrorCurve(std::move(points));
}

absl::Status ValidateModel(const SegmentModel& model, int finger_count) {
  if (model.enrolled_count < 1 || model.enrolled_count > model.cell_count) {
    return absl::InvalidArgumentError(absl::StrCat(
        model.enrolled_count, " enrolled features do not fit ", model.cell_count, " cells"));
  }
  if (model.max_feature_count < 1 || model.max_feature_count > model.cell_count) {
    return absl::InvalidArgumentError(
        absl::StrCat("the maximum feature count is ", model.max_feature_count,
                     "; it must be from 1 to the cell count, ", model.cell_count));
  }
  if (finger_count < 1 || int64_t{model.cell_count} * finger_count > kMaxModelCells) {
    return absl::InvalidArgumentError(absl::StrCat(finger_count, " fingers of ", model.cell_count,
                                                   " cells exceed the limit of ", kMaxModelCells));
  }
  for (const double rate : {model.reliability, model.false_detection, model.density}) {
    if (!(rate >= 0 && rate <= 1))
      return absl::InvalidArgumentError(absl::StrCat("rate ", rate, " is not from 0 to 1"));
  }
  return absl::OkStatus();
}

}  // namespace

double ComputeFeatureScore(int matched_count, int enrolled_count, int detected_count,
                           int max_feature_count) {
  // One division of integers, so that equal scores are equal doubles.
  return (int64_t{matched_count} * max_feature_count -
          int64_t{detected_count - matched_count} * enrolled_count) /
         (static_cast<double>(enrolled_count) * max_feature_count);
}

double ComputeImpostorProbability(const SegmentModel& model, int detected_count,
                                  int matched_count) {
  return ComputeBinomialProbability(matched_count, model.enrolled_count, model.density) *
         ComputeBinomialProbability(detected_count - matched_count,
                                    model.cell_count - model.enrolled_count, model.density);
}

absl::StatusOr<Prediction> PredictErrors(const SegmentModel& model, int finger_count) {
  ABSL_RETURN_IF_ERROR(ValidateModel(model, finger_count));
  // The score is linear in its counts, so the mean over fingers is the score of one large segment.
  SegmentModel combined = model;
  combined.cell_count *= finger_count;
  combined.enrolled_count *= finger_count;
  combined.max_feature_count *= finger_count;
  Prediction prediction;
  ABSL_ASSIGN_OR_RETURN(prediction.genuine, ComputeScoreDistribution(combined, model.reliability,
                                                                     model.false_detection));
  ABSL_ASSIGN_OR_RETURN(prediction.impostor, ComputeScoreDistribution(combined, 0, model.density));
  prediction.curve = ToErrorCurve(prediction.genuine, prediction.impostor);
  return prediction;
}

IdentificationRates PredictIdentification(const evaluation::ErrorCurve& curve,
                                          int64_t subject_count, double fpir) {
  const double fmr = -std::expm1(std::log1p(-fpir) / subject_count);
  const auto& points = curve.points();
  const evaluation::OperatingPoint& point =
      std::ranges::upper_bound(points, fmr, {}, &evaluation::OperatingPoint::fmr)[-1];
  return {point.threshold, -std::expm1(subject_count * std::log1p(-point.fmr)), point.fnmr};
}

}  // namespace whorl::model

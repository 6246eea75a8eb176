#include "matcher/tools/fit/score_fit.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <numbers>
#include <ranges>

#include "matcher/compare/fitted.h"
#include "matcher/tools/fit/calibration_fit.h"
#include "matcher/tools/fit/calibration_report.h"
#include "matcher/tools/fit/population.h"
#include "matcher/tools/fit/regression.h"
#include "matcher/tools/fit/ridge_fit.h"

namespace whorl::fit {
namespace {

using compare::FeatureWeights;
using compare::FingerModel;
using ComparedPairs = std::vector<ComparedPair>;

// In the regression, each set has the total weight of this many pairs, regardless of its size.
constexpr int kMatedPairsPerSet = 280, kNonMatedPairsPerSet = 10000;
// The maximum number of non-mated pairs of one set.
constexpr int64_t kMaxImagePairCount = 10'000'000, kMaxMinutiaePairCount = 2'000'000;

// Fits the feature weights to all of `pairs_by_set` except `held_out`, which may be null.
FeatureWeights FitFeatureWeights(std::span<const ComparedPairs> pairs_by_set,
                                 const ComparedPairs* held_out = nullptr) {
  Regression regression(compare::ComparisonFeatures::kFeatureCount);
  for (const ComparedPairs& pairs : pairs_by_set) {
    if (&pairs == held_out) continue;
    const float mated_count = std::ranges::count(pairs, true, &ComparedPair::is_mated);
    for (const ComparedPair& pair : pairs) {
      regression.AddExample(pair.result.features.values, pair.is_mated,
                            pair.is_mated ? kMatedPairsPerSet / mated_count
                                          : kNonMatedPairsPerSet / (pairs.size() - mated_count));
    }
  }
  return regression.FitWeightArray<FeatureWeights>(LinkFunction::kLogit);
}

struct ModelFit {
  FingerModel model;
  std::map<std::string, FeatureWeights> held_out_weights;  // By the name of the omitted set.
  std::vector<Population> populations;                     // Compared with `model`.
};

double ComputeScore(const FingerModel& model, const PairSample& pair) {
  return model.calibrations.ComputeScore(pair.log_odds, pair.effective_minutia_count);
}

auto ListNonMatedPairs(const Population& population) {
  return population.sets | std::views::transform(&ComparedSet::non_mated) | std::views::join;
}

// The best alignment of a pair depends on the weights, so the fit starts from `initial_model`.
ModelFit FitFingerModel(std::span<const PrintSet> sets, const FingerModel& initial_model,
                        int64_t max_pair_count) {
  std::vector<std::string> training_names;
  std::vector<ComparedPairs> training_pairs;
  for (const PrintSet& set : sets) {
    if (set.mated_file_pair_count == 0) continue;
    // Uncropped prints alone are too easily separated to determine the weights.
    const PrintSet cropped = CropPrints(set, kCropSides[0][0], kCropSides[0][1]);
    training_names.push_back(set.name);
    training_pairs.push_back(ComparePairs(set, initial_model.weights, kNonMatedPairsPerSet / 2));
    training_pairs.back().append_range(
        ComparePairs(cropped, initial_model.weights, kNonMatedPairsPerSet / 2));
  }
  ModelFit fit{.model = {.weights = FitFeatureWeights(training_pairs)}};
  for (size_t i = 0; i < training_pairs.size(); ++i) {
    fit.held_out_weights[training_names[i]] = FitFeatureWeights(training_pairs, &training_pairs[i]);
  }
  fit.populations = BuildPopulations(sets, fit.model.weights, max_pair_count);
  std::vector<NonMatedDistribution> distributions;
  for (const Population& population : fit.populations) {
    NonMatedDistribution& distribution = distributions.emplace_back();
    for (const PairSample& pair : ListNonMatedPairs(population)) {
      distribution.Add(pair.log_odds, pair.effective_minutia_count);
    }
  }
  fit.model.calibrations = FitCalibrations(std::move(distributions));
  for (const Population& population : fit.populations) {
    CalibrationReport report;
    for (const PairSample& pair : ListNonMatedPairs(population)) {
      ++report.pair_count;
      report.AddScore(ComputeScore(fit.model, pair));
    }
    report.Print(population.name);
  }
  return fit;
}

auto ListSets(const ModelFit& fit) {
  return fit.populations | std::views::transform(&Population::sets) | std::views::join;
}

extract::QualityFeatures FitQualityWeights(const ModelFit& fit) {
  Regression regression(std::tuple_size_v<extract::QualityFeatures>);
  for (const ComparedSet& set : ListSets(fit)) {
    for (const PairSample& pair : set.mated()) {
      const float target_quality =
          100 * -std::expm1(-ComputeScore(fit.model, pair) / extract::kQualityScale);
      for (const compare::FingerTemplate* finger : {pair.first, pair.second}) {
        regression.AddExample(extract::ComputeQualityFeatures(finger->print), target_quality,
                              static_cast<float>(kMatedPairsPerSet) / set.mated().size());
      }
    }
  }
  return regression.FitWeightArray<extract::QualityFeatures>(LinkFunction::kIdentity);
}

// Returns the correlation between the non-mated score of two subjects at one position and their
// score at the mirrored position, the most correlated one. Uses only prints that are named
// subject_position_impression.
double ComputeFingerCorrelation(const ComparedSet& set, const FingerModel& model) {
  // Keyed by both subjects and impressions, then by position.
  std::map<std::array<std::string_view, 4>, std::map<int, double>> scores_by_capture_pair;
  double score_count = 0, score_sum = 0, squared_score_sum = 0;
  for (const PairSample& pair : set.non_mated()) {
    const std::vector<std::string_view> a = absl::StrSplit(set.GetPrintName(pair.first), '_');
    const std::vector<std::string_view> b = absl::StrSplit(set.GetPrintName(pair.second), '_');
    if (a.size() != 3 || b.size() != 3 || a[0] == b[0] || a[1] != b[1]) continue;
    int position = 0;
    if (!absl::SimpleAtoi(a[1], &position)) continue;
    const double score = ComputeScore(model, pair);
    scores_by_capture_pair[{a[0], a[2], b[0], b[2]}][position] = score;
    ++score_count;
    score_sum += score;
    squared_score_sum += score * score;
  }
  // Same-position scores may exceed those of arbitrary fingers, so both moments are taken about a
  // mean that is at most the calibration's nominal one.
  constexpr double kNominalMeanScore = 10 / std::numbers::ln10;
  const double mean = std::min(score_sum / score_count, kNominalMeanScore);
  double product_sum = 0, product_count = 0;
  for (const auto& [capture_pair, scores] : scores_by_capture_pair) {
    for (const auto& [position, score] : scores) {
      const auto mirrored = scores.find(position + print::kFingerCount / 2);
      if (mirrored == scores.end()) continue;
      product_sum += (score - mean) * (mirrored->second - mean);
      ++product_count;
    }
  }
  if (product_count == 0) return 0;
  const double variance =
      squared_score_sum / score_count - mean * (2 * score_sum / score_count - mean);
  return product_sum / product_count / variance;
}

}  // namespace

ScoreParameters FitScores(const std::vector<PrintSet>& image_sets,
                          std::vector<PrintSet> minutiae_sets) {
  for (const PrintSet& set : image_sets) minutiae_sets.push_back(RemoveRidgeFields(set));
  absl::PrintF("With a minutiae record:\n");
  const ModelFit minutiae_fit =
      FitFingerModel(minutiae_sets, compare::kMinutiaeModel, kMaxMinutiaePairCount);
  absl::PrintF("Two images, without ridge maps:\n");
  const ModelFit image_fit = FitFingerModel(image_sets, compare::kImageModel, kMaxImagePairCount);
  double max_correlation = 0;
  for (const ComparedSet& set : ListSets(image_fit)) {
    if (set.set().name != set.set().source_name) continue;
    max_correlation = std::max(max_correlation, ComputeFingerCorrelation(set, image_fit.model));
  }
  absl::PrintF("Two images, with ridge maps:\n");
  return {.image_model = image_fit.model,
          .minutiae_model = minutiae_fit.model,
          .ridge_model =
              FitRidgeModel(image_fit.populations, image_fit.model, image_fit.held_out_weights),
          .finger_correlation = max_correlation,
          .image_quality_weights = FitQualityWeights(image_fit),
          .minutiae_quality_weights = FitQualityWeights(minutiae_fit)};
}

}  // namespace whorl::fit

#include "matcher/tools/fit/ridge_fit.h"

#include <absl/strings/str_format.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <vector>

#include "matcher/score/threshold.h"
#include "matcher/tools/fit/calibration_fit.h"
#include "matcher/tools/fit/calibration_report.h"
#include "matcher/tools/fit/regression.h"

namespace whorl::fit {
namespace {

using compare::RidgeFeatures;
using compare::RidgeModel;

// In the regression, each set's mated pairs have this total weight. Its non-mated pairs, including
// those that are not verified, have kNonMatedWeight times the square root of their number.
constexpr double kMatedWeight = 280, kNonMatedWeight = 700;
// Bounds the weight of one large set of one sensor.
constexpr double kMaxWeightedPairCount = 600'000;
// Rare pairs of small prints have similar ridges throughout, so the tail needs a wide margin.
constexpr double kRidgeTailSafetyFactor = 0.75;

struct VerifiedPair {
  const PairSample* sample = nullptr;
  bool is_mated = false;
  compare::ComparisonFeatures minutia_features;
  RidgeFeatures features;
};

// The pairs of one set whose minutia score is high enough for the ridge verification.
struct VerifiedSet {
  const ComparedSet* source = nullptr;
  size_t population_index = 0;
  std::vector<VerifiedPair> pairs;
  NonMatedDistribution unverified;
};

VerifiedSet VerifySet(const ComparedSet& set, size_t population_index,
                      const compare::FingerModel& image_model) {
  VerifiedSet verified{.source = &set, .population_index = population_index};
  for (const bool is_mated : {true, false}) {
    for (const PairSample& sample : is_mated ? set.mated() : set.non_mated()) {
      if (image_model.calibrations.ComputeScore(sample.log_odds, sample.effective_minutia_count) >=
          RidgeModel::kMinScore) {
        verified.pairs.emplace_back(&sample, is_mated);
      } else if (!is_mated) {
        verified.unverified.AddUnscored(sample.effective_minutia_count);
      }
    }
  }
  tbb::parallel_for_each(verified.pairs, [&](VerifiedPair& pair) {
    const compare::FingerTemplate &a = *pair.sample->first, &b = *pair.sample->second;
    const compare::ComparisonResult result = ComparePair(a, b, image_model.weights);
    pair.minutia_features = result.features;
    if (compare::CanVerifyRidges(a.print, b.print, result)) {
      pair.features = compare::ComputeRidgeFeatures(a.print, b.print, result);
    }
  });
  std::erase_if(verified.pairs, [](const VerifiedPair& pair) {
    return pair.features.values[RidgeFeatures::kConstant] == 0;
  });
  return verified;
}

// Fits the model to the sets whose source is not `held_out_name`.
RidgeModel FitToSets(std::span<const VerifiedSet> sets, std::string_view held_out_name) {
  auto included_sets = sets | std::views::filter([&](const VerifiedSet& set) {
                         return set.source->set().source_name != held_out_name;
                       });
  Regression regression(RidgeFeatures::kFeatureCount);
  for (const VerifiedSet& set : included_sets) {
    const double non_mated_count = set.source->non_mated().size();
    const double non_mated_weight = kNonMatedWeight *
                                    std::sqrt(std::min(non_mated_count, kMaxWeightedPairCount)) /
                                    non_mated_count;
    for (const VerifiedPair& pair : set.pairs) {
      regression.AddExample(
          pair.features.values, pair.is_mated,
          pair.is_mated ? kMatedWeight / set.source->mated().size() : non_mated_weight);
    }
  }
  RidgeModel model;
  model.weights = regression.FitWeightArray<decltype(model.weights)>(LinkFunction::kLogit);
  std::vector<NonMatedDistribution> distributions(sets.back().population_index + 1);
  for (const VerifiedSet& set : included_sets) {
    NonMatedDistribution& distribution = distributions[set.population_index];
    for (size_t i = 0; i < distribution.rows.size(); ++i) {
      distribution.rows[i].total_weight += set.unverified.rows[i].total_weight;
    }
    for (const VerifiedPair& pair : set.pairs) {
      if (pair.is_mated) continue;
      distribution.Add(model.ComputeLogOdds(pair.features), pair.sample->effective_minutia_count);
    }
  }
  model.calibrations = FitCalibrations(std::move(distributions), kRidgeTailSafetyFactor);
  return model;
}

double ComputeScore(const RidgeModel& model, const VerifiedPair& pair) {
  return model.ComputeScore(pair.features, pair.sample->effective_minutia_count);
}

// Returns the percentage of mated pairs, including those of rejected files, that a gallery of a
// million subjects misses.
double ComputeMissPercentage(const VerifiedSet& set, const RidgeModel& model) {
  const double threshold = score::ComputeFpirThreshold(score::kDefaultFpir, 1'000'000);
  const double match_count = std::ranges::count_if(set.pairs, [&](const VerifiedPair& pair) {
    return pair.is_mated && ComputeScore(model, pair) >= threshold;
  });
  return 100 * (1 - match_count / set.source->set().mated_file_pair_count);
}

void ReportHeldOutMisses(std::vector<VerifiedSet> sets, const RidgeModel& model,
                         const std::map<std::string, compare::FeatureWeights>& held_out_weights) {
  std::vector<double> fitted_percentages;
  fitted_percentages.reserve(sets.size());
  for (const VerifiedSet& set : sets)
    fitted_percentages.push_back(ComputeMissPercentage(set, model));
  double fitted_sum = 0, held_out_sum = 0;
  for (const auto& [name, minutia_weights] : held_out_weights) {
    for (VerifiedSet& set : sets) {
      for (VerifiedPair& pair : set.pairs) {
        pair.features.values[RidgeFeatures::kMinutiaLogOdds] =
            ComputeWeightedSum(minutia_weights, pair.minutia_features.values);
      }
    }
    const auto set = std::ranges::find_if(
        sets, [&](const VerifiedSet& candidate) { return candidate.source->set().name == name; });
    const double fitted = fitted_percentages[set - sets.begin()];
    const double held_out = ComputeMissPercentage(*set, FitToSets(sets, name));
    absl::PrintF("%-20s FNMR at score 90: %5.2f%% in the fit, %5.2f%% left out\n", name, fitted,
                 held_out);
    fitted_sum += fitted;
    held_out_sum += held_out;
  }
  absl::PrintF("%-20s FNMR at score 90: %5.2f%% in the fit, %5.2f%% left out\n", "mean",
               fitted_sum / held_out_weights.size(), held_out_sum / held_out_weights.size());
}

}  // namespace

RidgeModel FitRidgeModel(std::span<const Population> populations,
                         const compare::FingerModel& image_model,
                         const std::map<std::string, compare::FeatureWeights>& held_out_weights) {
  std::vector<VerifiedSet> sets;
  for (size_t i = 0; i < populations.size(); ++i) {
    for (const ComparedSet& set : populations[i].sets)
      sets.push_back(VerifySet(set, i, image_model));
  }
  const RidgeModel model = FitToSets(sets, "");
  std::vector<CalibrationReport> reports(populations.size());
  for (const VerifiedSet& set : sets) {
    CalibrationReport& report = reports[set.population_index];
    report.pair_count += set.source->non_mated().size();
    for (const VerifiedPair& pair : set.pairs) {
      if (!pair.is_mated) report.AddScore(ComputeScore(model, pair));
    }
  }
  for (size_t i = 0; i < populations.size(); ++i) reports[i].Print(populations[i].name);
  ReportHeldOutMisses(std::move(sets), model, held_out_weights);
  return model;
}

}  // namespace whorl::fit

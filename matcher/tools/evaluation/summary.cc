#include "matcher/tools/evaluation/summary.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace whorl::evaluation {
namespace {

constexpr size_t kWorstPairCount = 6;
constexpr int kMaxCurveRank = 100;
constexpr double kCalibrationScores[] = {10, 20, 30, 40, 50, 60, 70};

Statistic MakeFnmrStatistic(double fmr, int64_t genuine_count) {
  return {[fmr](const ErrorCurve& curve) { return curve.GetFnmrAtFmr(fmr); }, genuine_count};
}

void SortByDescendingScore(std::vector<Trial>& trials) {
  std::ranges::sort(trials, std::greater(), &Trial::score);
}

std::vector<Trial> CollectTrials(const Experiment& experiment,
                                 const std::vector<bool>& is_included) {
  std::vector<Trial> trials;
  trials.reserve(experiment.comparisons.size());
  for (const Comparison& comparison : experiment.comparisons) {
    if (!is_included[comparison.first_index] || !is_included[comparison.second_index]) continue;
    trials.push_back({comparison.score, experiment.IsGenuine(comparison),
                      experiment.impressions[comparison.first_index].finger_index,
                      experiment.impressions[comparison.second_index].finger_index});
  }
  SortByDescendingScore(trials);
  return trials;
}

int64_t CountGenuine(std::span<const Trial> trials) {
  return std::ranges::count(trials, true, &Trial::is_genuine);
}

Estimate EstimateQualityFilteredFmr1000(const Experiment& experiment) {
  std::vector<int> order(experiment.impressions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return experiment.impressions[i].quality; });
  std::vector<bool> is_included(order.size(), true);
  for (size_t i = 0; i < order.size() / 10; ++i) is_included[order[i]] = false;
  const std::vector<Trial> trials = CollectTrials(experiment, is_included);
  const Statistic statistic = MakeFnmrStatistic(0.001, CountGenuine(trials));
  return EstimateByBootstrap(trials, experiment.finger_count, {&statistic, 1})[0];
}

// `trials` must be sorted by descending score.
std::vector<OperatingPoint> MeasureCalibration(std::span<const Trial> trials) {
  const int64_t genuine_count = CountGenuine(trials);
  std::vector<OperatingPoint> points;
  for (const double threshold : kCalibrationScores) {
    const std::span matches(
        trials.begin(), std::ranges::upper_bound(trials, threshold, std::greater(), &Trial::score));
    const double genuine_match_count = CountGenuine(matches);
    points.push_back({threshold,
                      (matches.size() - genuine_match_count) / (trials.size() - genuine_count),
                      1 - genuine_match_count / std::max<int64_t>(genuine_count, 1)});
  }
  return points;
}

VerificationSummary SummarizeVerification(const Experiment& experiment) {
  VerificationSummary summary;
  const std::vector<Trial> trials =
      CollectTrials(experiment, std::vector<bool>(experiment.impressions.size(), true));
  const int64_t genuine_count = summary.genuine_count = CountGenuine(trials);
  const int64_t impostor_count = summary.impostor_count = std::ssize(trials) - genuine_count;
  if (experiment.traits.is_calibrated) summary.calibration = MeasureCalibration(trials);
  if (genuine_count == 0) return summary;
  summary.curve = ErrorCurve(trials);
  if (!experiment.traits.is_supervised) {
    summary.quality_filtered_fmr1000 = EstimateQualityFilteredFmr1000(experiment);
  }

  const Statistic statistics[] = {
      {&ErrorCurve::ComputeEqualErrorRate, std::min(genuine_count, impostor_count)},
      MakeFnmrStatistic(0.01, genuine_count),
      MakeFnmrStatistic(0.001, genuine_count),
      MakeFnmrStatistic(0, genuine_count),
      {&ErrorCurve::GetZeroFnmr, impostor_count}};
  const auto estimates = EstimateByBootstrap(trials, experiment.finger_count, statistics);
  summary.eer = estimates[0];
  summary.fmr100 = estimates[1];
  summary.fmr1000 = estimates[2];
  summary.zero_fmr = estimates[3];
  summary.zero_fnmr = estimates[4];
  return summary;
}

IdentificationSummary SummarizeIdentification(const Experiment& experiment) {
  const int64_t search_count = std::ssize(experiment.searches);
  if (search_count == 0) return {};
  std::vector<Trial> trials;
  std::vector<int64_t> search_count_by_rank(experiment.finger_count + 1);
  for (const SearchResult& search : experiment.searches) {
    trials.push_back({search.genuine_score, true, search.finger_index, search.finger_index});
    trials.push_back({search.best_impostor_score, false, search.finger_index, search.finger_index});
    // A failed comparison is a miss at every rank.
    if (search.genuine_score > 0) ++search_count_by_rank[search.genuine_rank];
  }
  SortByDescendingScore(trials);
  const Statistic statistics[] = {MakeFnmrStatistic(0.1, search_count),
                                  MakeFnmrStatistic(0.01, search_count),
                                  MakeFnmrStatistic(0, search_count)};
  const auto estimates = EstimateByBootstrap(trials, experiment.finger_count, statistics);
  IdentificationSummary summary{.curve = ErrorCurve(trials),
                                .fnir_at_fpir_10 = estimates[0],
                                .fnir_at_fpir_100 = estimates[1],
                                .zero_fpir = estimates[2]};
  double genuine_match_count = 0;
  for (int rank = 1; rank <= std::min(experiment.finger_count, kMaxCurveRank); ++rank) {
    genuine_match_count += search_count_by_rank[rank];
    summary.rank_curve.push_back(
        EstimateProportion(genuine_match_count / search_count, search_count));
  }
  return summary;
}

void SummarizeEnrollments(const Experiment& experiment, Summary& summary) {
  const int64_t enrolled_count = experiment.enrollment_statistics.success_count;
  for (const Impression& impression : experiment.impressions) {
    summary.mean_template_bytes += impression.template_bytes;
    summary.max_template_bytes = std::max(summary.max_template_bytes, impression.template_bytes);
  }
  summary.mean_template_bytes /= std::max<int64_t>(enrolled_count, 1);
  const int64_t file_count = std::ssize(experiment.impressions);
  summary.failure_to_enroll =
      EstimateProportion(static_cast<double>(file_count - enrolled_count) / file_count, file_count);
}

template <typename Comparator>
void UpdateWorstPairs(const Comparison& comparison, Comparator is_worse,
                      std::vector<Comparison>& worst_pairs) {
  worst_pairs.insert(
      std::ranges::upper_bound(worst_pairs, comparison.score, is_worse, &Comparison::score),
      comparison);
  if (worst_pairs.size() > kWorstPairCount) worst_pairs.pop_back();
}

void SummarizeComparisons(const Experiment& experiment, Summary& summary) {
  double failure_count = 0;
  for (const Comparison& comparison : experiment.comparisons) {
    if (comparison.failed) {
      ++failure_count;
    } else if (experiment.IsGenuine(comparison)) {
      UpdateWorstPairs(comparison, std::less(), summary.worst_genuine);
    } else {
      UpdateWorstPairs(comparison, std::greater(), summary.worst_impostors);
    }
  }
  // Comparison failures are correlated by file, so the sample size is the number of files.
  summary.failure_to_compare = EstimateProportion(failure_count / experiment.comparisons.size(),
                                                  std::ssize(experiment.impressions));
}

}  // namespace

Summary SummarizeExperiment(const Experiment& experiment) {
  Summary summary{.verification = SummarizeVerification(experiment),
                  .identification = SummarizeIdentification(experiment)};
  if (experiment.traits.is_calibrated) summary.large_gallery = SummarizeLargeGalleries(experiment);
  SummarizeEnrollments(experiment, summary);
  SummarizeComparisons(experiment, summary);
  return summary;
}

void RankResults(std::vector<AlgorithmResult>& results) {
  const auto get_sort_key = [](const AlgorithmResult& result) {
    const VerificationSummary& rates = result.summary.verification;
    return std::pair(rates.eer.value, rates.fmr1000.value);
  };
  std::ranges::stable_sort(results, {}, get_sort_key);
  for (AlgorithmResult& result : results) {
    result.rank = 1 + std::ranges::count_if(results, [&](auto& other) {
                    return get_sort_key(other) < get_sort_key(result);
                  });
  }
}

}  // namespace whorl::evaluation

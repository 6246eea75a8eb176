#include "matcher/tools/report/metrics.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "matcher/score/threshold.h"

namespace whorl::report {
namespace {

using evaluation::AlgorithmResult;
using evaluation::AttemptStatistics;
using evaluation::Estimate;
using evaluation::Experiment;
using evaluation::Summary;
using evaluation::VerificationSummary;

Metric MakeRateMetric(std::string key, std::string name, const Estimate& rate,
                      std::string description) {
  return {std::move(key), std::move(name),          std::move(description), rate.value,
          rate,           FormatPercent(rate.value)};
}

Metric MakeScalarMetric(std::string key, std::string name, double value, std::string_view unit = "",
                        std::string description = "") {
  const int decimal_count = value < 100 && value != std::floor(value) ? 1 : 0;
  return {std::move(key), std::move(name), std::move(description),
          value,          std::nullopt,    absl::StrFormat("%.*f%s", decimal_count, value, unit)};
}

// Returns `description`, with a warning if `trial_count` is too small to measure a false positive
// rate of 1 / `min_trial_count`.
std::string AnnotateIfUnresolved(std::string_view description, int min_trial_count,
                                 int64_t trial_count) {
  if (trial_count >= min_trial_count) return std::string(description);
  return absl::StrCat(description, description.empty() ? "" : ": ", "not resolved by ", trial_count,
                      " trials");
}

MetricGroup MakeVerificationGroup(const VerificationSummary& summary, bool has_quality) {
  MetricGroup group = {
      "Verification (1:1)",
      {MakeRateMetric("eer", "EER", summary.eer, "where FMR equals FNMR"),
       MakeRateMetric("fmr100", "FMR100", summary.fmr100,
                      AnnotateIfUnresolved("FNMR at an FMR of 1%", 100, summary.impostor_count)),
       MakeRateMetric("fmr1000", "FMR1000", summary.fmr1000,
                      AnnotateIfUnresolved("FNMR at an FMR of 0.1%", 1000, summary.impostor_count)),
       MakeRateMetric("zeroFmr", "ZeroFMR", summary.zero_fmr, "FNMR with no false match"),
       MakeRateMetric("zeroFnmr", "ZeroFNMR", summary.zero_fnmr, "FMR with no false non-match")}};
  if (has_quality) {
    group.metrics.push_back(MakeRateMetric("fmr1000OfBest", "FMR1000, best 90%",
                                           summary.quality_filtered_fmr1000,
                                           "without the files of lowest quality"));
  }
  return group;
}

MetricGroup MakeIdentificationGroup(const evaluation::IdentificationSummary& summary,
                                    int gallery_size, int64_t search_count) {
  return {
      absl::StrCat("Identification (1:", gallery_size, ")"),
      {MakeRateMetric("rank1", "Rank 1", summary.rank_curve[0], "the mate ranks first"),
       MakeRateMetric("fnirAtFpir10", "FNIR at FPIR 10%", summary.fnir_at_fpir_10,
                      AnnotateIfUnresolved("", 10, search_count)),
       MakeRateMetric("fnirAtFpir100", "FNIR at FPIR 1%", summary.fnir_at_fpir_100,
                      AnnotateIfUnresolved("", 100, search_count)),
       MakeRateMetric("zeroFpir", "FNIR at FPIR 0", summary.zero_fpir, "with no false positive")}};
}

MetricGroup MakeCalibrationGroup(const VerificationSummary& summary) {
  MetricGroup group = {.title = "Calibration"};
  for (const evaluation::OperatingPoint& point : summary.calibration) {
    std::string description =
        absl::StrFormat("nominal %g%%", 100 * std::pow(10, -point.threshold / 10));
    if (summary.genuine_count > 0) {
      absl::StrAppend(&description, "; the FNMR there is ", FormatPercent(point.fnmr));
    }
    group.metrics.push_back(MakeRateMetric(
        absl::StrCat("fmrAtScore", point.threshold), absl::StrCat("FMR at score ", point.threshold),
        evaluation::EstimateProportion(point.fmr, summary.impostor_count), std::move(description)));
  }
  return group;
}

// The JSON keys of the group end in `key_suffix`.
MetricGroup MakeLargeGalleryGroup(const evaluation::LargeGalleryErrors& errors,
                                  std::string_view fingers, std::string_view key_suffix) {
  struct GalleryName {
    std::string_view key, text;
  };
  constexpr GalleryName kNames[] = {
      {"10k", "10,000"}, {"1m", "1 million"}, {"100m", "100 million"}};
  static_assert(std::size(kNames) == evaluation::kLargeGallerySubjectCounts.size());
  MetricGroup group = {.title = absl::StrCat("Large galleries, ", fingers)};
  for (size_t i = 0; i < std::size(kNames) && errors.genuine_count > 0; ++i) {
    group.metrics.push_back(MakeRateMetric(
        absl::StrCat("fnirAt", kNames[i].key, key_suffix),
        absl::StrCat("FNIR among ", kNames[i].text), errors.fnir[i],
        absl::StrFormat("below the default threshold, %.0f",
                        score::ComputeFpirThreshold(score::kDefaultFpir,
                                                    evaluation::kLargeGallerySubjectCounts[i]))));
  }
  if (errors.impostor_count > 0) {
    group.metrics.push_back(MakeScalarMetric(
        absl::StrCat("maxImpostorScore", key_suffix), "Highest impostor score",
        errors.max_impostor_score, "", absl::StrCat("of ", errors.impostor_count, " pairs")));
  }
  return group;
}

MetricGroup MakeCostGroup(const Experiment& experiment, const Summary& summary) {
  const AttemptStatistics& enrollments = experiment.enrollment_statistics;
  const AttemptStatistics& comparisons = experiment.comparison_statistics;
  const bool is_supervised = experiment.traits.is_supervised;
  MetricGroup group = {
      "Cost",
      {MakeScalarMetric("enrolmentMilliseconds", "Enrolment",
                        absl::ToDoubleMilliseconds(enrollments.ComputeMeanTime()), " ms",
                        "mean, from file to template"),
       MakeScalarMetric("comparisonMicroseconds", "Comparison",
                        absl::ToDoubleMicroseconds(comparisons.ComputeMeanTime()), " \u00B5s",
                        is_supervised ? "mean, with the program's start" : "mean, on one thread"),
       MakeScalarMetric("meanTemplateBytes", "Mean template", summary.mean_template_bytes, " B"),
       MakeScalarMetric("maxTemplateBytes", "Largest template", summary.max_template_bytes, " B")}};
  if (is_supervised) {
    group.metrics[1].text =
        absl::StrFormat("%.1f ms", absl::ToDoubleMilliseconds(comparisons.ComputeMeanTime()));
  }
  // Without a successful attempt, a cost of 0 would misleadingly look best.
  for (Metric& metric : group.metrics) {
    const AttemptStatistics& statistics = &metric == &group.metrics[1] ? comparisons : enrollments;
    if (statistics.success_count == 0) metric.text = "-";
  }
  if (!is_supervised) return group;
  constexpr double kMebibyte = 1 << 20;
  group.metrics.push_back(MakeScalarMetric("enrolmentMebibytes", "Memory to enrol",
                                           enrollments.max_memory_bytes / kMebibyte, " MiB",
                                           "peak, resident"));
  group.metrics.push_back(MakeScalarMetric("comparisonMebibytes", "Memory to compare",
                                           comparisons.max_memory_bytes / kMebibyte, " MiB",
                                           "peak, resident"));
  return group;
}

}  // namespace

std::string FormatPercent(double rate) {
  return rate > 0 && rate < 0.001 ? absl::StrFormat("%.2g%%", 100 * rate)
                                  : absl::StrFormat("%.2f%%", 100 * rate);
}

std::string Metric::FormatInterval() const {
  return rate ? absl::StrCat(FormatPercent(rate->low), " to ", FormatPercent(rate->high)) : "";
}

std::vector<MetricGroup> ListMetrics(const Experiment& experiment, const Summary& summary) {
  std::vector<MetricGroup> groups;
  if (summary.verification.genuine_count > 0) {
    groups.push_back(MakeVerificationGroup(summary.verification,
                                           /*has_quality=*/!experiment.traits.is_supervised));
  }
  if (!experiment.searches.empty()) {
    groups.push_back(MakeIdentificationGroup(summary.identification, experiment.finger_count,
                                             std::ssize(experiment.searches)));
  }
  const auto& [one_finger, two_fingers, all_fingers] = summary.large_gallery;
  groups.push_back(MakeLargeGalleryGroup(one_finger, "one finger", ""));
  groups.push_back(MakeLargeGalleryGroup(two_fingers, "two fingers", "TwoFingers"));
  groups.push_back(MakeLargeGalleryGroup(all_fingers, "all fingers", "AllFingers"));
  std::erase_if(groups, [](const MetricGroup& group) { return group.metrics.empty(); });
  if (experiment.traits.is_calibrated) groups.push_back(MakeCalibrationGroup(summary.verification));
  groups.push_back({"Failures",
                    {MakeRateMetric("failureToEnrol", "Failure to enrol", summary.failure_to_enroll,
                                    "of the files"),
                     MakeRateMetric("failureToCompare", "Failure to compare",
                                    summary.failure_to_compare, "of the pairs; they score 0")}});
  groups.push_back(MakeCostGroup(experiment, summary));
  groups.push_back(
      {"Data",
       {MakeScalarMetric("files", "Files", experiment.impressions.size()),
        MakeScalarMetric("fingers", "Fingers", experiment.finger_count),
        MakeScalarMetric("genuinePairs", "Genuine pairs", summary.verification.genuine_count),
        MakeScalarMetric("impostorPairs", "Impostor pairs", summary.verification.impostor_count),
        MakeScalarMetric("searches", "Searches", experiment.searches.size())}});
  return groups;
}

std::vector<Metric> ListRankingMetrics(const AlgorithmResult& result) {
  constexpr std::string_view kRankingKeys[] = {
      "eer",      "fmr100", "fmr1000",        "zeroFmr",
      "zeroFnmr", "rank1",  "failureToEnrol", "failureToCompare"};
  std::vector<Metric> ranking_metrics;
  for (const MetricGroup& group : ListMetrics(result.experiment, result.summary)) {
    for (const Metric& metric : group.metrics) {
      if (group.title == "Cost" || std::ranges::contains(kRankingKeys, metric.key)) {
        ranking_metrics.push_back(metric);
      }
    }
  }
  return ranking_metrics;
}

std::vector<FailureCount> CountFailures(const Experiment& experiment) {
  std::vector<FailureCount> counts;
  for (const auto& [step, statistics] : {std::pair("enrol", &experiment.enrollment_statistics),
                                         {"compare", &experiment.comparison_statistics}}) {
    for (const auto& [cause, summary] : statistics->failures) {
      counts.push_back({step, evaluation::kFailureCauseNames[static_cast<int>(cause)],
                        summary.count, summary.example_reason});
    }
  }
  return counts;
}

}  // namespace whorl::report

#include "matcher/tools/report/report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <nlohmann/json.hpp>
#include <vector>

#include "matcher/tools/report/chart_layout.h"
#include "matcher/tools/report/curves.h"
#include "matcher/tools/report/html_renderer.h"
#include "matcher/tools/report/metrics.h"
#include "matcher/tools/report/templates.h"

namespace whorl::report {
namespace {

using evaluation::AlgorithmResult;
using evaluation::Comparison;
using evaluation::Experiment;
using nlohmann::json;

json MetricToJson(const Metric& metric) {
  return {{"name", metric.name},
          {"description", metric.description},
          {"text", metric.text},
          {"interval", metric.FormatInterval()}};
}

json MetricGroupsToJson(std::span<const MetricGroup> groups) {
  json group_array = json::array();
  for (const MetricGroup& group : groups) {
    json metrics = json::array();
    for (const Metric& metric : group.metrics) metrics.push_back(MetricToJson(metric));
    group_array.push_back({{"title", group.title}, {"metrics", metrics}});
  }
  return group_array;
}

json BuildPairGroup(std::string_view title, const Experiment& experiment,
                    std::span<const Comparison> pairs, const PairRenderer& render_pair) {
  json pair_array = json::array();
  for (const Comparison& pair : pairs) {
    const std::string names = absl::StrCat(experiment.impressions[pair.first_index].name, " and ",
                                           experiment.impressions[pair.second_index].name);
    pair_array.push_back({{"score", absl::StrFormat("%.3g", pair.score)},
                          {"names", names},
                          {"jpeg_base64", absl::Base64Escape(render_pair(pair))}});
  }
  return {{"title", title}, {"pairs", pair_array}};
}

json ListFailedFiles(const Experiment& experiment) {
  json files = json::array();
  for (const evaluation::Impression& impression : experiment.impressions) {
    if (impression.enrollment_status.ok()) continue;
    files.push_back({{"name", impression.name}, {"error", impression.enrollment_status.message()}});
  }
  return files;
}

json ListAlgorithms(std::span<const AlgorithmResult> results) {
  json algorithms = json::array();
  for (const AlgorithmResult& result : results) {
    algorithms.push_back(
        {{"name", result.name},
         {"rank", result.rank},
         {"style", GetSeriesStyle(algorithms.size())},
         {"score_charts", LayOutCharts(BuildScoreCharts(result.experiment, result.summary))}});
  }
  return algorithms;
}

// Returns one row per metric, with one cell per algorithm.
json BuildMetricRows(std::span<const AlgorithmResult> results) {
  json rows = json::array();
  for (const AlgorithmResult& result : results) {
    const std::vector<Metric> metrics = ListRankingMetrics(result);
    for (size_t i = 0; i < metrics.size(); ++i) rows[i].push_back(MetricToJson(metrics[i]));
  }
  return rows;
}

json BuildFailureRows(std::span<const AlgorithmResult> results) {
  json rows = json::array();
  for (const AlgorithmResult& result : results) {
    for (const FailureCount& failure : CountFailures(result.experiment)) {
      rows.push_back({{"name", result.name},
                      {"step", failure.step},
                      {"cause", failure.cause},
                      {"count", failure.count},
                      {"reason", failure.example_reason}});
    }
  }
  return rows;
}

}  // namespace

std::string RenderEvaluationReport(std::string_view title, std::string_view settings,
                                   const AlgorithmResult& result, const PairRenderer& render_pair) {
  const auto& [name, experiment, summary, rank] = result;
  std::vector<Chart> charts = BuildScoreCharts(experiment, summary);
  charts.append_range(BuildTradeOffCharts({&result, 1}));
  json pair_groups = json::array(
      {BuildPairGroup("Worst genuine pairs", experiment, summary.worst_genuine, render_pair),
       BuildPairGroup("Worst impostor pairs", experiment, summary.worst_impostors, render_pair)});
  if (summary.worst_genuine.empty()) pair_groups.erase(0);
  return RenderHtml(kEvaluationTemplate,
                    {{"title", absl::StrCat("Evaluation of ", title)},
                     {"matcher", name},
                     {"settings", settings},
                     {"metric_groups", MetricGroupsToJson(ListMetrics(experiment, summary))},
                     {"charts", LayOutCharts(charts)},
                     {"pair_groups", pair_groups},
                     {"failed_files", ListFailedFiles(experiment)}});
}

std::string RenderRankingReport(std::string_view title, std::string_view settings,
                                std::span<const AlgorithmResult> results) {
  const auto& [name, experiment, summary, rank] = results[0];
  const json counts = {{"files", experiment.impressions.size()},
                       {"fingers", experiment.finger_count},
                       {"genuine", summary.verification.genuine_count},
                       {"impostor", summary.verification.impostor_count}};
  return RenderHtml(kRankingTemplate, {{"title", absl::StrCat("Comparison on ", title)},
                                       {"counts", counts},
                                       {"settings", settings},
                                       {"algorithms", ListAlgorithms(results)},
                                       {"metric_rows", BuildMetricRows(results)},
                                       {"failures", BuildFailureRows(results)},
                                       {"charts", LayOutCharts(BuildTradeOffCharts(results))}});
}

}  // namespace whorl::report

#include "services/cli/evaluation_output.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <cerrno>
#include <fstream>
#include <vector>

#include "matcher/tools/report/metrics.h"
#include "services/cli/output.h"
#include "whorl/cli/v1/results.pb.h"

namespace whorl::command_line {
namespace {

using cli::v1::EvaluateResult;
using evaluation::AlgorithmResult;

// Prefixes `name` with "./" if a spreadsheet would otherwise evaluate it as a formula.
std::string EscapeSpreadsheetCell(std::string_view name) {
  return absl::StrCat(name.find_first_of("=+-@\"") == 0 ? "./" : "", EscapeText(name));
}

EvaluateResult ToEvaluateResultProto(const AlgorithmResult& result) {
  EvaluateResult proto;
  proto.set_algorithm(EscapeText(result.name));
  proto.set_rank(result.rank);
  for (const auto& group : report::ListMetrics(result.experiment, result.summary)) {
    for (const auto& metric : group.metrics) {
      EvaluateResult::Figure& metric_proto = (*proto.mutable_figures())[metric.key];
      metric_proto.set_value(metric.value);
      if (!metric.rate) continue;
      metric_proto.set_low(metric.rate->low);
      metric_proto.set_high(metric.rate->high);
    }
  }
  for (const auto& rate : result.summary.identification.rank_curve)
    proto.add_rank_curve(rate.value);
  for (const evaluation::Impression& impression : result.experiment.impressions) {
    if (impression.enrollment_status.ok()) continue;
    EvaluateResult::Failure& failure = *proto.add_failures();
    failure.set_name(EscapeText(impression.name));
    failure.set_reason(EscapeText(impression.enrollment_status.message()));
  }
  for (const auto& failures : report::CountFailures(result.experiment)) {
    EvaluateResult::FailureCount& count_proto = *proto.add_failure_counts();
    count_proto.set_step(failures.step);
    count_proto.set_cause(failures.cause);
    count_proto.set_count(failures.count);
    count_proto.set_example(EscapeText(failures.example_reason));
  }
  return proto;
}

void PrintMetrics(const AlgorithmResult& result) {
  PrintEnrollmentFailures(result.experiment);
  TextRows rows;
  for (const auto& group : report::ListMetrics(result.experiment, result.summary)) {
    rows.push_back({group.title, "", rows.empty() ? "95% interval" : "", ""});
    for (const auto& metric : group.metrics) {
      rows.push_back(
          {"  " + metric.name, metric.text, metric.FormatInterval(), metric.description});
    }
  }
  PrintTable(rows);
}

void PrintRanking(std::span<const AlgorithmResult> results) {
  TextRows rows = {{""}};
  const auto first_metrics = report::ListRankingMetrics(results[0]);
  for (const auto& metric : first_metrics) rows.push_back({metric.name});
  for (const AlgorithmResult& result : results) {
    auto row = rows.begin();
    row->push_back(absl::StrCat(result.rank, ". ", result.name));
    for (const auto& metric : report::ListRankingMetrics(result)) (++row)->push_back(metric.text);
    for (const auto& failures : report::CountFailures(result.experiment)) {
      PrintError(absl::StrFormat(
          "%s: %d failed to %s: %s%s%s", result.name, failures.count, failures.step, failures.cause,
          failures.example_reason.empty() ? "" : "; for example: ", failures.example_reason));
    }
  }
  for (size_t i = 0; i < first_metrics.size(); ++i)
    rows[i + 1].push_back(first_metrics[i].description);
  PrintTable(rows);
}

}  // namespace

void PrintEnrollmentFailures(const evaluation::Experiment& experiment) {
  for (const evaluation::Impression& impression : experiment.impressions) {
    if (impression.enrollment_status.ok()) continue;
    PrintError(absl::StrCat(impression.name,
                            ": failed to enroll: ", impression.enrollment_status.message()));
  }
}

void PrintEvaluationResults(std::span<const AlgorithmResult> results) {
  results.size() > 1 ? PrintRanking(results) : PrintMetrics(results[0]);
}

void PrintEvaluationResultsAsJson(std::span<const AlgorithmResult> results) {
  for (const AlgorithmResult& result : results) PrintJson(ToEvaluateResultProto(result));
}

absl::Status WriteScoreFile(std::span<const AlgorithmResult> results, const std::string& path) {
  std::vector<std::string> escaped_names;
  for (const evaluation::Impression& impression : results[0].experiment.impressions) {
    escaped_names.push_back(EscapeSpreadsheetCell(impression.name));
  }
  std::ofstream output(path);
  for (const AlgorithmResult& result : results) {
    const std::string algorithm_column =
        results.size() > 1 ? "\t" + EscapeSpreadsheetCell(result.name) : "";
    for (const evaluation::Comparison& comparison : result.experiment.comparisons) {
      if (!output) break;
      // Nine significant digits round-trip any float.
      output << absl::StrFormat("%s\t%s\t%.9g%s\n", escaped_names[comparison.first_index],
                                escaped_names[comparison.second_index], comparison.score,
                                algorithm_column);
    }
  }
  if (output) output.close();
  return output ? absl::OkStatus() : absl::ErrnoToStatus(errno, path);
}

}  // namespace whorl::command_line

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/evaluation/summary.h"

namespace whorl::report {

// One result of an evaluation, shared by the terminal, JSON and HTML outputs.
struct Metric {
  std::string key;  // The JSON key.
  std::string name;
  std::string description;
  double value = 0;
  std::optional<evaluation::Estimate> rate;  // Set if the metric is a rate.
  std::string text;                          // The value with its unit.

  // Returns the confidence interval as text, or an empty string if `rate` is not set.
  std::string FormatInterval() const;
};

struct MetricGroup {
  std::string title;
  std::vector<Metric> metrics;
};

std::vector<MetricGroup> ListMetrics(const evaluation::Experiment& experiment,
                                     const evaluation::Summary& summary);

// Returns the metrics of the ranking table. Results obtained with the same settings have the same
// keys.
std::vector<Metric> ListRankingMetrics(const evaluation::AlgorithmResult& result);

struct FailureCount {
  std::string_view step;  // "enrol" or "compare".
  std::string_view cause;
  int64_t count = 0;
  std::string example_reason;  // May be empty.
};

std::vector<FailureCount> CountFailures(const evaluation::Experiment& experiment);

// Returns `rate` as a percentage, with enough digits to distinguish a small rate from 0.
std::string FormatPercent(double rate);

}  // namespace whorl::report

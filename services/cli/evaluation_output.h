#pragma once

#include <absl/status/status.h>

#include <span>
#include <string>

#include "matcher/tools/evaluation/summary.h"

// Output of accuracy experiments. `results` must not be empty.
namespace whorl::command_line {

// Prints a warning for each file of `experiment` that failed to enroll.
void PrintEnrollmentFailures(const evaluation::Experiment& experiment);

// Prints all metrics of a single algorithm, or a ranking with one column per algorithm.
void PrintEvaluationResults(std::span<const evaluation::AlgorithmResult> results);

// Prints one `EvaluateResult` per algorithm, each as a line of JSON.
void PrintEvaluationResultsAsJson(std::span<const evaluation::AlgorithmResult> results);

// Writes one tab-separated line per comparison to `path`: the two file names, the score and, if
// there are several algorithms, the algorithm's name.
absl::Status WriteScoreFile(std::span<const evaluation::AlgorithmResult> results,
                            const std::string& path);

}  // namespace whorl::command_line

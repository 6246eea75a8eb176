#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "matcher/tools/evaluation/error_rates.h"
#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/evaluation/large_gallery.h"

namespace whorl::evaluation {

// The indicators of the Fingerprint Verification Competitions, with failures scored 0. Without
// genuine pairs, only the counts and the FMRs of `calibration` are meaningful.
struct VerificationSummary {
  int64_t genuine_count = 0;
  int64_t impostor_count = 0;
  ErrorCurve curve;
  Estimate eer;
  Estimate fmr100;     // The FNMR at an FMR of 1%.
  Estimate fmr1000;    // The FNMR at an FMR of 0.1%.
  Estimate zero_fmr;   // The FNMR with no false match.
  Estimate zero_fnmr;  // The FMR with no false non-match.
  // FMR1000 after discarding the 10% of impressions with the lowest quality. Not available for
  // a supervised algorithm.
  Estimate quality_filtered_fmr1000;
  // The observed rates at the thresholds of several nominal FMRs. Empty for uncalibrated scores.
  std::vector<OperatingPoint> calibration;
};

// Each search counts twice: with its mate in the gallery for the FNIR, without it for the FPIR.
struct IdentificationSummary {
  ErrorCurve curve;
  std::vector<Estimate> rank_curve;  // Element i is the identification rate at rank i + 1.
  Estimate fnir_at_fpir_10;          // At an FPIR of 10%.
  Estimate fnir_at_fpir_100;         // At an FPIR of 1%.
  Estimate zero_fpir;                // The FNIR with no false positive.
};

struct Summary {
  VerificationSummary verification;
  IdentificationSummary identification;  // Empty if there were no searches.
  LargeGallerySummary large_gallery;     // Empty for uncalibrated scores.
  Estimate failure_to_enroll;
  Estimate failure_to_compare;
  // Template sizes of the successful enrollments.
  double mean_template_bytes = 0;
  size_t max_template_bytes = 0;
  // The lowest-scoring genuine and highest-scoring impostor comparisons that did not fail, most
  // extreme first.
  std::vector<Comparison> worst_genuine;
  std::vector<Comparison> worst_impostors;
};

// Returns the error rates of `experiment` with confidence intervals. Deterministic.
Summary SummarizeExperiment(const Experiment& experiment);

// The result of one of several algorithms evaluated on the same files.
struct AlgorithmResult {
  std::string name;
  Experiment experiment;
  Summary summary;
  int rank = 0;  // 1-based; equal for results with the same EER and FMR1000.
};

// Sorts `results` by EER, as FVC does, then by FMR1000, and assigns their ranks.
void RankResults(std::vector<AlgorithmResult>& results);

}  // namespace whorl::evaluation

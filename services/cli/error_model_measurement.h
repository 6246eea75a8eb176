#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/model/feature_statistics.h"
#include "matcher/tools/model/score_model.h"
#include "services/cli/model_prints.h"

// Measurement of the quantities of `model errors` on real prints.
namespace whorl::command_line {

struct PairMeasurements {
  evaluation::Experiment experiment;
  std::vector<model::FeatureCounts> mated_counts;
  std::vector<model::FeatureCounts> non_mated_counts;
};

// Compares the pairs of images that `protocol` selects from `options.directory`, and counts their
// corresponding pores if `count_pores` is true, or else their corresponding minutiae.
absl::StatusOr<PairMeasurements> MeasurePairs(const ModelPrintOptions& options,
                                              evaluation::PairingProtocol protocol,
                                              bool count_pores);

// Scores the measured pairs by equation 15 of Roddy and Stosz, and returns their distributions in
// the same form as a prediction.
model::Prediction ComputeMeasuredDistributions(const PairMeasurements& measurements,
                                               const model::SegmentModel& parameters);

}  // namespace whorl::command_line

#pragma once

#include <absl/status/statusor.h>

#include "matcher/tools/model/feature_statistics.h"
#include "services/cli/model_prints.h"
#include "services/cli/report_document.h"

// The parts of the report that `model minutiae` and `model pores` share.
namespace whorl::command_line {

// The maximum value of the options that count cells.
inline constexpr int kMaxUniquenessCellCount = 1'000'000;

// Returns the empty table of random correspondence probabilities.
ReportTable MakeProbabilityTable();

// Counts the features of `kind` in the images of `options.directory`. Prints a warning for each
// unusable file, and returns INVALID_ARGUMENT if no file is usable.
absl::StatusOr<model::FeatureStatistics> MeasureOccupancy(const ModelPrintOptions& options,
                                                          const model::FeatureKind& kind);

// Adds two tables and a chart that compare `statistics` with the prediction for independent cells.
void AddOccupancySections(const model::FeatureStatistics& statistics,
                          const model::FeatureKind& kind, ReportDocument& document);

}  // namespace whorl::command_line

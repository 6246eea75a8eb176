#pragma once

#include <string>

#include "matcher/tools/model/score_model.h"
#include "services/cli/report_document.h"

// The charts of `model errors`.
namespace whorl::command_line {

// Returns a logarithmic axis for error rates.
report::Axis MakeErrorRateAxis(std::string title);

// Returns an empty chart of FAR and FRR against the threshold.
report::Chart MakeErrorRateChart(const std::string& title);

// Adds the FAR and FRR curves of `prediction` to a chart from `MakeErrorRateChart`.
void AddErrorRateSeries(const std::string& label, const model::Prediction& prediction,
                        report::Chart& chart);

// Returns an empty chart of score histograms.
report::Chart MakeScoreHistogramChart();

// Adds the mated and non-mated histograms of `prediction` to a chart from
// `MakeScoreHistogramChart`.
void AddScoreHistogramSeries(const std::string& label, const model::Prediction& prediction,
                             report::Chart& chart);

// Adds four charts that each vary one of `parameters`. With the default parameters, they reproduce
// figure 22 of Roddy and Stosz. Inconsistent parameter combinations are omitted.
void AddSensitivityCharts(const model::SegmentModel& parameters, ReportDocument& document);

}  // namespace whorl::command_line

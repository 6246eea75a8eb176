#pragma once

#include <span>
#include <vector>

#include "matcher/tools/evaluation/summary.h"
#include "matcher/tools/report/chart.h"

namespace whorl::report {

// Returns the score histograms and the chart of FMR and FNMR by threshold.
std::vector<Chart> BuildScoreCharts(const evaluation::Experiment& experiment,
                                    const evaluation::Summary& summary);

// Returns the DET chart of `results`, which must not be empty. If the experiments include searches,
// also returns the identification trade-off chart and the rank chart.
std::vector<Chart> BuildTradeOffCharts(std::span<const evaluation::AlgorithmResult> results);

}  // namespace whorl::report

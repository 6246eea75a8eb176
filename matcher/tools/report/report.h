#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "matcher/tools/evaluation/experiment.h"
#include "matcher/tools/evaluation/summary.h"

// Self-contained HTML reports of evaluations. All strings are plain text and are HTML-escaped.

namespace whorl::report {

// Returns a JPEG image of the two compared prints, or an empty string if they cannot be drawn.
using PairRenderer = std::function<std::string(const evaluation::Comparison&)>;

// Returns the report on one built-in matcher, with images of its worst pairs.
std::string RenderEvaluationReport(std::string_view title, std::string_view settings,
                                   const evaluation::AlgorithmResult& result,
                                   const PairRenderer& render_pair);

// Returns the report that compares `results`, which must be nonempty, sorted by rank and obtained
// with the same files and settings. The report contains no fingerprint images.
std::string RenderRankingReport(std::string_view title, std::string_view settings,
                                std::span<const evaluation::AlgorithmResult> results);

}  // namespace whorl::report

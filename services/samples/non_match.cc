#include "services/samples/non_match.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "matcher/extract/quality.h"
#include "matcher/print/reflection.h"
#include "matcher/score/multiple_testing.h"
#include "services/common/base/errors.h"
#include "services/samples/finger_report.h"
#include "services/samples/stored_templates.h"

namespace whorl::samples {
namespace {

struct Correction {
  v1::ProbeCorrection name;
  void (*apply)(print::FingerprintFeatures&);
};

// Only the first applies to images, whose directions the extractor determines.
constexpr Correction kCorrections[] = {
    {v1::PROBE_CORRECTION_MIRROR, print::MirrorPrint},
    {v1::PROBE_CORRECTION_REVERSE_DIRECTIONS, print::ReverseDirections},
    {v1::PROBE_CORRECTION_NEGATE_DIRECTIONS, print::NegateDirections},
};

bool HasRecordPrint(TemplateSpan fingers) {
  return std::ranges::any_of(
      fingers, [](const compare::FingerTemplate& finger) { return finger.print.field.empty(); });
}

// Returns an optimistic estimate of the score of `probe` against its mate. The probe's score
// against itself is no useful bound: it exceeds 120 even for five minutiae.
double EstimateMatedScore(TemplateSpan probe) {
  // Most mated scores of real partial prints are below this multiple of what quality predicts.
  constexpr double kOptimismFactor = 2;
  constexpr int kMaxInvertibleQuality = 99;
  std::vector<double> scores;
  scores.reserve(probe.size());
  for (const compare::FingerTemplate& finger : probe) {
    const double quality = std::min(finger.print.quality, kMaxInvertibleQuality);
    scores.push_back(kOptimismFactor * extract::kQualityScale * std::log(100 / (100 - quality)));
  }
  // A subject may have only the best of the fingers.
  return std::max(score::FuseFingerScores(scores), std::ranges::max(scores));
}

}  // namespace

absl::Status CheckConclusive(const FingerSet& probe, double threshold, int min_quality) {
  const bool is_below_min_quality = std::ranges::all_of(
      probe.templates,
      [&](const compare::FingerTemplate& finger) { return finger.print.quality < min_quality; });
  std::string cause;
  if (!is_below_min_quality) {
    const double mated_score = EstimateMatedScore(probe.templates);
    if (mated_score >= threshold) return absl::OkStatus();
    cause = absl::StrFormat(
        "the probe is unlikely to score above %.1f against its own mate, and the threshold is %.1f",
        mated_score, threshold);
  }
  base::FingerReports reports = probe.reports;
  for (v1::FingerReport& report : reports) {
    if (report.outcome() != v1::FingerReport::OUTCOME_USED) continue;
    if (is_below_min_quality) {
      ApplyMinQuality(min_quality, report);
    } else {
      report.add_defects(v1::FingerReport::DEFECT_INSUFFICIENT_DETAIL);
    }
  }
  const std::string advice = FormatAdvice(reports);
  return base::WithFingerReports(
      base::MakeError(v1::ERROR_REASON_INCONCLUSIVE_PROBE,
                      "inconclusive, capture again or add fingers: ", cause,
                      cause.empty() || advice.empty() ? "" : "; ", advice),
      reports);
}

v1::ProbeCorrection FindMatchingCorrection(TemplateSpan probe, bool has_record_reference,
                                           absl::FunctionRef<double(TemplateSpan)> compute_margin) {
  const std::span<const Correction> corrections(
      kCorrections, has_record_reference || HasRecordPrint(probe) ? std::size(kCorrections) : 1);
  const double min_margin = 10 * std::log10(corrections.size());
  for (const Correction& correction : corrections) {
    std::vector<compare::FingerTemplate> corrected_probe;
    corrected_probe.reserve(probe.size());
    for (const compare::FingerTemplate& finger : probe) {
      print::FingerprintFeatures features = finger.print;
      correction.apply(features);
      corrected_probe.push_back(compare::MakeTemplate(std::move(features)));
    }
    if (compute_margin(corrected_probe) >= min_margin) return correction.name;
  }
  return v1::PROBE_CORRECTION_UNSPECIFIED;
}

v1::ProbeCorrection FindMatchingCorrection(TemplateSpan probe,
                                           std::span<const score::Encounter> encounters,
                                           double threshold, const base::RequestContext& context) {
  return FindMatchingCorrection(
      probe, std::ranges::any_of(encounters, HasRecordPrint, &score::Encounter::fingers),
      [&](TemplateSpan corrected_probe) {
        const auto score = ScoreEncounters(context, corrected_probe, encounters);
        return score.ok() ? score->score - threshold : -1;
      });
}

}  // namespace whorl::samples

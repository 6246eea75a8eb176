#include "services/cli/response_output.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>
#include <optional>

#include "matcher/print/print.h"
#include "matcher/score/threshold.h"
#include "services/cli/output.h"
#include "services/common/base/errors.h"

namespace whorl::command_line {
namespace {

// Maps the 1-based sample numbers that server messages cite to file names.
std::string FormatSampleLegend(std::span<const std::string> file_names) {
  std::string legend;
  for (size_t i = 0; i < file_names.size(); ++i) {
    absl::StrAppend(&legend, i == 0 ? "" : ", ", "sample ", i + 1, " is ", file_names[i]);
  }
  return legend;
}

}  // namespace

absl::Status AnnotateWithFileNames(const absl::Status& status,
                                   std::span<const std::string> file_names) {
  const v1::ErrorReason reason = base::GetErrorReason(status);
  if (reason != v1::ERROR_REASON_UNREADABLE_SAMPLE && reason != v1::ERROR_REASON_NO_USABLE_FINGER &&
      reason != v1::ERROR_REASON_INCONCLUSIVE_PROBE) {
    return status;
  }
  if (file_names.empty()) return status;
  const int sample_index = base::GetSampleIndex(status).value_or(file_names.size() == 1 ? 0 : -1);
  if (sample_index >= 0 && sample_index < std::ssize(file_names)) {
    return base::WithMessage(status,
                             absl::StrCat(file_names[sample_index], ": ", status.message()));
  }
  return base::WithMessage(
      status, absl::StrCat(status.message(), " (", FormatSampleLegend(file_names), ")"));
}

std::vector<std::string> FormatFingerWarnings(const FingerReports& reports,
                                              std::span<const std::string> file_names,
                                              FingerWarningScope scope) {
  std::vector<std::string> warnings;
  bool needs_legend = false;
  for (const v1::FingerReport& report : reports) {
    const bool is_used = report.outcome() == v1::FingerReport::OUTCOME_USED;
    if (is_used && scope == FingerWarningScope::kSkippedFingers) continue;
    if (report.advice().empty() || report.sample_index() >= std::ssize(file_names)) continue;
    const bool has_multiple_fingers =
        std::ranges::count(reports, report.sample_index(), &v1::FingerReport::sample_index) > 1;
    warnings.push_back(
        absl::StrCat(file_names[report.sample_index()], ": ",
                     has_multiple_fingers ? FormatFingerPosition(report.position()) + ": " : "",
                     is_used ? "" : "skipped: ", report.advice()));
    // The advice for a repeated finger cites the sample of its other occurrence.
    needs_legend |= report.outcome() == v1::FingerReport::OUTCOME_REPEATED;
  }
  if (needs_legend && file_names.size() > 1) warnings.push_back(FormatSampleLegend(file_names));
  return warnings;
}

void PrintFingerWarnings(const FingerReports& reports, std::span<const std::string> file_names,
                         FingerWarningScope scope) {
  for (const std::string& warning : FormatFingerWarnings(reports, file_names, scope)) {
    PrintError(warning);
  }
}

std::string FormatFingerPosition(v1::FingerPosition position) {
  return std::string(print::GetFingerPositionName(print::ToFingerPosition(position)));
}

bool IsSingleFingerMatch(const v1::FingerScore& finger) {
  return finger.score() >= score::ComputeFmrThreshold(score::kDefaultFmr);
}

void PrintSequenceError(std::string_view subject_id) {
  PrintError(absl::StrCat(
      "sequence error", subject_id.empty() ? "" : " for subject ", subject_id,
      ": fingers match under other positions; check the order in which they were captured"));
}

void PrintMatchingCorrection(v1::ProbeCorrection correction,
                             std::span<const std::string> file_names) {
  std::string_view notice;
  switch (correction) {
    case v1::PROBE_CORRECTION_MIRROR:
      notice = "the mirror image matches: the probe or the reference is mirrored";
      break;
    case v1::PROBE_CORRECTION_REVERSE_DIRECTIONS:
      notice =
          "the minutiae match with their directions reversed: a minutiae record is nonconformant";
      break;
    case v1::PROBE_CORRECTION_NEGATE_DIRECTIONS:
      notice =
          "the minutiae match with their directions measured clockwise: a minutiae record is "
          "nonconformant";
      break;
    default:
      return;
  }
  PrintError(absl::StrCat(absl::StrJoin(file_names, ", "), ": ", notice));
}

void PrintCandidates(const google::protobuf::RepeatedPtrField<v1::Candidate>& candidates) {
  TextRows rows = {{"SUBJECT", "SCORE", "THRESHOLD", "MATCH", "FINGERS", "GALLERY", "ATTRIBUTES"}};
  for (const v1::Candidate& candidate : candidates) {
    const std::map<std::string, std::string> sorted_attributes(candidate.attributes().begin(),
                                                               candidate.attributes().end());
    const auto& finger_scores = candidate.finger_scores();
    rows.push_back(
        {candidate.subject_id(), absl::StrFormat("%.1f", candidate.score()),
         absl::StrFormat("%.1f", candidate.threshold()), candidate.matched() ? "yes" : "no",
         absl::StrCat(std::ranges::count_if(finger_scores, IsSingleFingerMatch), " of ",
                      finger_scores.size()),
         candidate.gallery(), absl::StrJoin(sorted_attributes, " ", absl::PairFormatter("="))});
  }
  PrintTable(rows);
  for (const v1::Candidate& candidate : candidates) {
    if (candidate.sequence_error()) PrintSequenceError(candidate.subject_id());
  }
}

}  // namespace whorl::command_line

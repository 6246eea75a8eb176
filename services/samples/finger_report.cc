#include "services/samples/finger_report.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>
#include <vector>

#include "matcher/extract/quality.h"

namespace whorl::samples {
namespace {

using print::FingerPosition;
using print::GetFingerPositionName;
using print::ToFingerPosition;

using Report = v1::FingerReport;

Report::Defect ToDefectProto(extract::Defect defect) {
  switch (defect) {
    case extract::Defect::kTooSmall:
      return Report::DEFECT_TOO_SMALL;
    case extract::Defect::kTooDry:
      return Report::DEFECT_TOO_DRY;
    case extract::Defect::kSmudged:
      return Report::DEFECT_SMUDGED;
    case extract::Defect::kOutOfFocus:
      return Report::DEFECT_OUT_OF_FOCUS;
  }
  return Report::DEFECT_UNSPECIFIED;
}

void AddUnusableDefects(const absl::Status& extraction_error, Report& report) {
  const sample::UnusableCause cause = sample::GetUnusableCause(extraction_error);
  if (cause == sample::UnusableCause::kNoFinger) {
    report.add_defects(Report::DEFECT_NO_FINGER);
  } else if (cause == sample::UnusableCause::kUnreadable) {
    report.add_defects(Report::DEFECT_UNREADABLE);
  } else if (const auto defects = extract::GetUnmatchableDefects(extraction_error)) {
    for (const extract::Defect defect : *defects) report.add_defects(ToDefectProto(defect));
    report.add_defects(Report::DEFECT_INSUFFICIENT_DETAIL);
  } else {
    report.add_defects(Report::DEFECT_OTHER);
  }
}

}  // namespace

Report MakeFingerReport(const sample::SampleFinger& finger, int sample_index) {
  Report report;
  report.set_sample_index(sample_index);
  report.set_position(static_cast<v1::FingerPosition>(finger.position));
  if (!finger.extraction.ok()) {
    const absl::Status& error = finger.extraction.status();
    ExcludeFinger(Report::OUTCOME_UNUSABLE, base::ToErrorProto(error).message(), report);
    AddUnusableDefects(error, report);
    return report;
  }
  report.set_outcome(Report::OUTCOME_USED);
  report.set_quality(finger.extraction->print.quality);
  report.set_minutia_count(finger.extraction->print.minutiae.size());
  if (const auto sharpness = finger.extraction->sharpness) report.set_sharpness(*sharpness);
  std::vector<std::string_view> advice;
  if (!finger.warning.empty()) advice.push_back(finger.warning);
  for (const extract::Defect defect : finger.extraction->defects) {
    report.add_defects(ToDefectProto(defect));
    advice.push_back(extract::GetDefectAdvice(defect));
  }
  report.set_advice(absl::StrJoin(advice, "; "));
  return report;
}

Report MakeUnreadableReport(const absl::Status& parse_error, int sample_index) {
  Report report;
  report.set_sample_index(sample_index);
  report.add_defects(Report::DEFECT_UNREADABLE);
  ExcludeFinger(Report::OUTCOME_UNUSABLE, base::ToErrorProto(parse_error).message(), report);
  return report;
}

void ExcludeFinger(Report::Outcome outcome, std::string_view reason, Report& report) {
  report.set_outcome(outcome);
  report.set_advice(absl::StrCat(reason, report.advice().empty() ? "" : "; ", report.advice()));
}

void ApplyMinQuality(int min_quality, Report& report) {
  if (report.quality() >= min_quality) return;
  report.add_defects(Report::DEFECT_INSUFFICIENT_DETAIL);
  ExcludeFinger(Report::OUTCOME_LOW_QUALITY,
                absl::StrCat("quality ", report.quality(), " is below the gallery's minimum of ",
                             min_quality),
                report);
}

bool HasDefect(const Report& report, Report::Defect defect) {
  return std::ranges::contains(report.defects(), defect);
}

std::string GetFingerName(const Report& report) {
  const FingerPosition position = ToFingerPosition(report.position());
  std::string sample_name = absl::StrCat("sample ", report.sample_index() + 1);
  if (position == FingerPosition::kUnknown) return sample_name;
  return absl::StrCat(GetFingerPositionName(position), " of ", sample_name);
}

std::string FormatAdvice(const base::FingerReports& reports) {
  std::vector<std::string> entries;
  for (const Report& report : reports) {
    if (report.advice().empty()) continue;
    entries.push_back(
        absl::StrCat(reports.size() > 1 ? GetFingerName(report) + ": " : "", report.advice()));
  }
  return absl::StrJoin(entries, "; ");
}

absl::Status CheckSamplesReadable(const base::FingerReports& reports) {
  const auto have_same_sample = [](const Report& a, const Report& b) {
    return a.sample_index() == b.sample_index();
  };
  const auto is_unreadable = [](const Report& report) {
    return HasDefect(report, Report::DEFECT_UNREADABLE);
  };
  for (const auto sample_reports : reports | std::views::chunk_by(have_same_sample)) {
    if (!std::ranges::all_of(sample_reports, is_unreadable)) continue;
    const Report& first_report = sample_reports.front();
    return base::WithFingerReports(
        base::WithSampleIndex(
            base::MakeError(v1::ERROR_REASON_UNREADABLE_SAMPLE, first_report.advice()),
            first_report.sample_index()),
        reports);
  }
  return absl::OkStatus();
}

}  // namespace whorl::samples

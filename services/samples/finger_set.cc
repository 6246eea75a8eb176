#include "services/samples/finger_set.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "matcher/compare/compare.h"
#include "matcher/formats/limits.h"
#include "matcher/sample/sample.h"
#include "services/common/base/errors.h"
#include "services/samples/finger_report.h"
#include "services/samples/request_samples.h"

namespace whorl::samples {
namespace {

using formats::kMaxSampleFingers;
using print::FingerPosition;
using sample::SampleFinger;

using Report = v1::FingerReport;

// The score at which two fingers of a request are duplicates. It is far above the non-mated scores
// expected of the 45 pairs of a ten-print, because one person's fingers are correlated.
constexpr double kDuplicateFingerScore = 65;

// A finger of the request and its report. `finger_template` is set only if the finger is usable.
struct RequestFinger {
  Report report;
  compare::FingerTemplate finger_template;
  index::FingerCodes codes;

  bool is_used() const { return report.outcome() == Report::OUTCOME_USED; }
};

RequestFinger AssessFinger(SampleFinger sample_finger, int sample_index, int min_quality) {
  RequestFinger finger{.report = MakeFingerReport(sample_finger, sample_index)};
  if (finger.is_used()) ApplyMinQuality(min_quality, finger.report);
  if (finger.is_used()) {
    finger.finger_template = compare::MakeTemplate(std::move(sample_finger.extraction->print));
  }
  return finger;
}

// Returns whether `a` and `b` have the same position in one sample, like the rolled and plain
// impressions of a card. Score fusion counts them as one finger.
bool AreViewsOfOneFinger(const RequestFinger& a, const RequestFinger& b) {
  const FingerPosition position = a.finger_template.print.position;
  return a.report.sample_index() == b.report.sample_index() &&
         position != FingerPosition::kUnknown && position == b.finger_template.print.position;
}

bool AreDuplicates(const RequestFinger& a, const RequestFinger& b) {
  const bool has_second_scale =
      !a.finger_template.rescaled.empty() || !b.finger_template.rescaled.empty();
  return (has_second_scale || a.codes.MayMatch(b.codes)) &&
         compare::CompareFingers(a.finger_template, b.finger_template) >= kDuplicateFingerScore;
}

// Excludes each finger that matches one of higher quality. Score fusion would otherwise count one
// finger as two independent ones.
void ExcludeDuplicates(std::vector<RequestFinger>& fingers) {
  std::vector<RequestFinger*> ranked_fingers;
  for (RequestFinger& finger : fingers) {
    if (finger.is_used()) ranked_fingers.push_back(&finger);
  }
  std::ranges::stable_sort(ranked_fingers, std::greater(), [](const RequestFinger* finger) {
    return finger->report.quality() * finger->report.minutia_count();
  });
  bool cleared_position = false;
  for (size_t i = 1; i < ranked_fingers.size(); ++i) {
    for (size_t j = 0; j < i && ranked_fingers[i]->is_used(); ++j) {
      RequestFinger &worse = *ranked_fingers[i], &better = *ranked_fingers[j];
      if (!better.is_used() || AreViewsOfOneFinger(worse, better) ||
          !AreDuplicates(worse, better)) {
        continue;
      }
      std::string reason = absl::StrCat("the same finger as ", GetFingerName(better.report));
      const v1::FingerPosition worse_position = worse.report.position(),
                               better_position = better.report.position();
      if (worse_position != better_position && worse_position != v1::FINGER_POSITION_UNSPECIFIED &&
          better_position != v1::FINGER_POSITION_UNSPECIFIED) {
        // Either position could be the wrong one.
        better.finger_template.print.position = FingerPosition::kUnknown;
        cleared_position = true;
        reason += ": capture both again";
      }
      ExcludeFinger(Report::OUTCOME_REPEATED, reason, worse.report);
    }
  }
  // A finger whose position was cleared is no longer fused with its other views, so check again.
  if (cleared_position) ExcludeDuplicates(fingers);
}

FingerSet BuildFingerSet(std::vector<RequestFinger> fingers) {
  const bool has_multiple_fingers = fingers.size() > 1;
  if (has_multiple_fingers) {
    tbb::parallel_for_each(fingers, [](RequestFinger& finger) {
      finger.codes = index::FingerCodes(finger.finger_template.print);
    });
    ExcludeDuplicates(fingers);
  }
  FingerSet result;
  for (RequestFinger& finger : fingers) {
    if (finger.is_used()) result.templates.push_back(std::move(finger.finger_template));
    if (finger.is_used() && has_multiple_fingers) result.codes.push_back(finger.codes);
    result.reports.Add(std::move(finger.report));
  }
  return result;
}

// Returns OK unless a sample is unreadable or no finger is usable.
absl::Status CheckFingers(const std::vector<RequestFinger>& fingers, int sample_count) {
  base::FingerReports reports;
  for (const RequestFinger& finger : fingers) *reports.Add() = finger.report;
  ABSL_RETURN_IF_ERROR(CheckSamplesReadable(reports));
  if (std::ranges::any_of(fingers, &RequestFinger::is_used)) return absl::OkStatus();
  // The message for an image without a finger needs no prefix.
  const bool omit_prefix = reports.size() == 1 && HasDefect(reports[0], Report::DEFECT_NO_FINGER);
  const absl::Status error = base::WithFingerReports(
      base::MakeError(v1::ERROR_REASON_NO_USABLE_FINGER,
                      omit_prefix ? "" : "no usable finger: ", FormatAdvice(reports)),
      reports);
  return sample_count == 1 ? base::WithSampleIndex(error, 0) : error;
}

}  // namespace

void FingerSet::ConvertToReportIndexes(FingerScoreList& scores) const {
  std::vector<int> report_indexes;
  for (int i = 0; i < reports.size(); ++i) {
    if (reports[i].outcome() == Report::OUTCOME_USED) report_indexes.push_back(i);
  }
  for (v1::FingerScore& finger_score : scores) {
    finger_score.set_finger_index(report_indexes[finger_score.finger_index()]);
  }
}

absl::StatusOr<FingerSet> ReadFingers(const SampleList& samples, int min_quality) {
  ABSL_RETURN_IF_ERROR(ValidateSamples(samples));
  std::vector<std::vector<RequestFinger>> fingers_by_sample(samples.size());
  tbb::parallel_for(0, samples.size(), [&](int i) {
    absl::StatusOr<std::vector<SampleFinger>> sample_fingers = ReadSampleProto(samples[i]);
    if (!sample_fingers.ok()) {
      fingers_by_sample[i].push_back({.report = MakeUnreadableReport(sample_fingers.status(), i)});
      return;
    }
    std::set<std::string> reported_warnings;  // Each finger of a slap repeats the slap's warning.
    for (SampleFinger& sample_finger : *sample_fingers) {
      if (sample_finger.extraction.ok() &&
          !reported_warnings.insert(sample_finger.warning).second) {
        sample_finger.warning.clear();
      }
      fingers_by_sample[i].push_back(AssessFinger(std::move(sample_finger), i, min_quality));
    }
  });

  std::vector<RequestFinger> fingers;
  for (int i = 0; i < samples.size(); ++i) {
    std::ranges::move(fingers_by_sample[i], std::back_inserter(fingers));
  }
  if (fingers.size() > kMaxSampleFingers) {
    return base::InvalidFieldError("the samples contain ", fingers.size(),
                                   " fingers; the maximum is ", kMaxSampleFingers);
  }
  ABSL_RETURN_IF_ERROR(CheckFingers(fingers, samples.size()));
  return BuildFingerSet(std::move(fingers));
}

FingerSet SelectLatestFingers(std::vector<score::Encounter> encounters) {
  std::vector<RequestFinger> fingers;
  std::set<FingerPosition> newer_positions;
  for (score::Encounter& encounter : encounters | std::views::reverse) {
    for (compare::FingerTemplate& stored_template : encounter.fingers) {
      if (newer_positions.contains(stored_template.print.position) ||
          fingers.size() == kMaxSampleFingers) {
        continue;
      }
      RequestFinger& finger = fingers.emplace_back();
      finger.report.set_position(static_cast<v1::FingerPosition>(stored_template.print.position));
      finger.report.set_outcome(Report::OUTCOME_USED);
      finger.report.set_quality(stored_template.print.quality);
      finger.report.set_minutia_count(stored_template.print.minutiae.size());
      finger.finger_template = std::move(stored_template);
    }
    for (const RequestFinger& finger : fingers) {
      newer_positions.insert(finger.finger_template.print.position);
    }
    newer_positions.erase(FingerPosition::kUnknown);
  }
  return BuildFingerSet(std::move(fingers));
}

}  // namespace whorl::samples

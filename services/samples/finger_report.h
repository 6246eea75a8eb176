#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>

#include "matcher/sample/sample.h"
#include "services/common/base/errors.h"
#include "whorl/v1/resources.pb.h"

// Construction and formatting of v1::FingerReport, for both the server and the local commands.
namespace whorl::samples {

// Returns the report for `finger`, whose outcome is OUTCOME_USED or OUTCOME_UNUSABLE.
v1::FingerReport MakeFingerReport(const sample::SampleFinger& finger, int sample_index);

// Returns the only report for a sample that could not be parsed because of `parse_error`.
v1::FingerReport MakeUnreadableReport(const absl::Status& parse_error, int sample_index);

// Sets the outcome of `report`, and prepends `reason` to its advice.
void ExcludeFinger(v1::FingerReport::Outcome outcome, std::string_view reason,
                   v1::FingerReport& report);

// Excludes the finger with OUTCOME_LOW_QUALITY if its quality is below `min_quality`.
void ApplyMinQuality(int min_quality, v1::FingerReport& report);

bool HasDefect(const v1::FingerReport& report, v1::FingerReport::Defect defect);

// Returns a name such as "left-index of sample 2".
std::string GetFingerName(const v1::FingerReport& report);

// Joins the advice of `reports`, with the name of each finger if there are several.
std::string FormatAdvice(const base::FingerReports& reports);

// Returns UNREADABLE_SAMPLE, with the sample's index and all `reports`, if every finger of some
// sample is unreadable. `reports` must be sorted by sample index.
absl::Status CheckSamplesReadable(const base::FingerReports& reports);

}  // namespace whorl::samples

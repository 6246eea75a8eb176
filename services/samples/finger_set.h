#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "matcher/index/finger_codes.h"
#include "matcher/score/fusion.h"
#include "services/samples/proto_conversion.h"
#include "whorl/v1/resources.pb.h"

namespace whorl::samples {

inline constexpr int kMaxRequestSamples = 32;

using SampleList = google::protobuf::RepeatedPtrField<v1::Sample>;

// The fingers of one request.
struct FingerSet {
  // One template per report with OUTCOME_USED, in the same order.
  std::vector<compare::FingerTemplate> templates;
  // Parallel to `templates`. Empty if the request has only one finger.
  std::vector<index::FingerCodes> codes;
  // One report per finger, including the excluded fingers.
  google::protobuf::RepeatedPtrField<v1::FingerReport> reports;

  // Converts each `finger_index` in `scores` from an index into `templates` to one into `reports`.
  void ConvertToReportIndexes(FingerScoreList& scores) const;
};

// Extracts the fingers of `samples`, and excludes each one that is unusable, has a quality below
// `min_quality`, or duplicates a better finger. The result has at least one template. Runs on the
// threads of the caller's oneTBB arena. Errors, of which the last two have finger reports:
//   INVALID_FIELD      A sample has no content, or the request exceeds a limit.
//   UNREADABLE_SAMPLE  A sample cannot be decoded; base::GetSampleIndex returns its index.
//   NO_USABLE_FINGER   All fingers are excluded. Has a sample index if there is only one sample.
absl::StatusOr<FingerSet> ReadFingers(const SampleList& samples, int min_quality = 0);

// Builds a probe from a subject's `encounters`, oldest first: the most recent templates of each
// position and all templates without a position, with duplicate fingers excluded.
FingerSet SelectLatestFingers(std::vector<score::Encounter> encounters);

}  // namespace whorl::samples

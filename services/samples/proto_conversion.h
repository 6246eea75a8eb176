#pragma once

#include <absl/status/statusor.h>

#include <span>

#include "matcher/print/print.h"
#include "matcher/score/fusion.h"
#include "whorl/v1/resources.pb.h"

namespace whorl::samples {

using FingerScoreList = google::protobuf::RepeatedPtrField<v1::FingerScore>;

// Converts `features` to its API message, with a template in `format` unless that is unspecified.
// Returns INVALID_FIELD for an unknown format.
absl::StatusOr<v1::Print> ToPrintProto(const print::FingerprintFeatures& features,
                                       v1::TemplateFormat format);

// Converts the per-finger scores of `subject_score`, which was computed against `encounters`.
FingerScoreList ToFingerScoreProtos(const score::SubjectScore& subject_score,
                                    std::span<const score::Encounter> encounters);

}  // namespace whorl::samples

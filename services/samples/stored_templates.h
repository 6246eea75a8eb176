#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>
#include <vector>

#include "matcher/score/fusion.h"
#include "services/common/base/request_context.h"
#include "services/samples/finger_set.h"
#include "storage/shard/subject_key.h"

namespace whorl::samples {

using EncodedTemplates = google::protobuf::RepeatedPtrField<std::string>;

// Serializes `fingers` in the stored template format, one string each.
EncodedTemplates EncodeTemplates(std::span<const compare::FingerTemplate> fingers);

// Inverts EncodeTemplates. Returns an error if any template is corrupt.
absl::StatusOr<std::vector<compare::FingerTemplate>> DecodeTemplates(
    const EncodedTemplates& templates);

// Recomputes the index entry of `data` from its templates, unless the entry has the current
// version. Returns an error if a template is corrupt.
absl::Status RefreshIndexEntry(pb::EncounterData& data);

// Decodes the encounters of `subject`, which must have been read with its templates, in the order
// of shard::GetStoredEncounters. Each ID is the big-endian encoding of the encounter's UID. A
// pending encounter is omitted unless `include_pending` is true. Stops with the error of
// `context` once that is inactive.
absl::StatusOr<std::vector<score::Encounter>> DecodeEncounters(
    const pb::SubjectChange& subject, bool include_pending = false,
    const base::RequestContext& context = {});

// Returns score::ScoreSubject, or the error of `context` as soon as that is inactive.
absl::StatusOr<score::SubjectScore> ScoreEncounters(const base::RequestContext& context,
                                                    std::span<const compare::FingerTemplate> probe,
                                                    std::span<const score::Encounter> encounters);

}  // namespace whorl::samples

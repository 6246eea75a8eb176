#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

// Returns whether `bytes` starts like a record of ISO 19794-2, 19794-4 or 39794-4, or of their ANSI
// counterparts.
bool IsFingerRecord(std::string_view bytes);

// Parses `bytes`, for which IsFingerRecord must be true. The result points into `bytes`.
absl::StatusOr<FileContents> ParseFingerRecord(std::string_view bytes);

// Appends the records of a CBEFF biometric data block (BDB), which is a finger record or an image
// file, to `contents`. They point into `block`. `subtype_position_code` is the finger that the
// CBEFF header names, or 0; it overrides the position of a block that holds one finger. Returns
// INVALID_ARGUMENT if the record is corrupt or `contents` would exceed kMaxSampleFingers.
absl::Status AppendDataBlock(std::string_view block, int subtype_position_code,
                             FileContents& contents);

}  // namespace whorl::formats

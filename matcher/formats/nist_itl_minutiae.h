#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "matcher/formats/nist_itl_fields.h"
#include "matcher/formats/records.h"

namespace whorl::formats {

// The properties of an image record. They are the defaults for the type-9 record with the same
// information designation character (IDC).
struct ImageMetadata {
  int width = 0;
  int height = 0;
  Resolution resolution;
  int position_code = 0;
};

// Returns the minutiae of a type-9 record from the first block that it has, in the order INCITS
// 378, extended, IAFIS, legacy; or nullopt if it has none. Returns INVALID_ARGUMENT if a minutia is
// malformed or there are more than kMaxRecordMinutiae.
absl::StatusOr<std::optional<MinutiaeRecord>> ParseType9Record(const TaggedFields& fields,
                                                               const ImageMetadata& image_metadata);

}  // namespace whorl::formats

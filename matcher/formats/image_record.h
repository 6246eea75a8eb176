#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

inline constexpr std::string_view kImageRecordMagic{"FIR\0", 4};

// Returns the images of an ISO/IEC 19794-4:2005, ISO/IEC 19794-4:2011 or ANSI INCITS 381-2004
// record, or INVALID_ARGUMENT. The result points into `bytes`.
absl::StatusOr<FileContents> ParseImageRecord(std::string_view bytes);

}  // namespace whorl::formats

#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

// Returns whether `bytes` starts like an ISO/IEC 39794-4 record in its binary encoding (DER).
bool IsIso39794Record(std::string_view bytes);

// Returns the images of an ISO/IEC 39794-4 record, and skips unknown extensions. The result points
// into `bytes`. Returns INVALID_ARGUMENT if the record is corrupt or exceeds a limit.
absl::StatusOr<FileContents> ParseIso39794Record(std::string_view bytes);

}  // namespace whorl::formats

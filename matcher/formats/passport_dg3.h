#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

// Returns whether `bytes` starts like data group 3 (fingers) of an ICAO 9303 travel document.
bool IsPassportDg3(std::string_view bytes);

// Returns the records of a data group 3, which may be none. The result points into `bytes`. Returns
// INVALID_ARGUMENT if the data group is corrupt or exceeds a limit.
absl::StatusOr<FileContents> ParsePassportDg3(std::string_view bytes);

}  // namespace whorl::formats

#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

// Parses a template in the compact card format of ISO/IEC 19794-2: three bytes per minutia, either
// bare or in the card's data object 7F2E or 5F2E. The format has no signature, so ParseFile cannot
// detect it. Returns one minutiae record at kPrintPpi with an unknown position, or INVALID_ARGUMENT
// if the size or a minutia type is invalid. Thread-safe.
absl::StatusOr<FileContents> ParseCompactCardTemplate(std::string_view bytes);

}  // namespace whorl::formats

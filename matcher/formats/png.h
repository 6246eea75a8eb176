#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/image.h"

namespace whorl::formats {

// Returns the dimensions of a PNG image, or INVALID_ARGUMENT if its header is corrupt.
absl::StatusOr<ImageHeader> ReadPngHeader(std::string_view bytes);

// Implements DecodeImage for PNG. Requires a header that has passed CheckImageSize.
absl::StatusOr<print::Image> DecodePng(std::string_view bytes);

}  // namespace whorl::formats

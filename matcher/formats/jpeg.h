#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/image.h"

namespace whorl::formats {

// Returns the dimensions of a JPEG image, or INVALID_ARGUMENT if its header is corrupt.
absl::StatusOr<ImageHeader> ReadJpegHeader(std::string_view bytes);

// Implements DecodeImage for JPEG. Requires a header that has passed CheckImageSize.
absl::StatusOr<print::Image> DecodeJpeg(std::string_view bytes);

}  // namespace whorl::formats

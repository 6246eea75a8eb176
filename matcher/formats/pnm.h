#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/image.h"

namespace whorl::formats {

// Returns the dimensions of a PBM, PGM or PPM image, or INVALID_ARGUMENT if its header is corrupt.
absl::StatusOr<ImageHeader> ReadPnmHeader(std::string_view bytes);

// Implements DecodeImage for PBM, PGM or PPM. Requires a header that has passed CheckImageSize.
absl::StatusOr<print::Image> DecodePnm(std::string_view bytes);

}  // namespace whorl::formats

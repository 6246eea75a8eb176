#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/image.h"

namespace whorl::formats {

inline constexpr size_t kBmpFileHeaderBytes = 14;

// Returns the dimensions of a BMP image, or INVALID_ARGUMENT if its header is corrupt.
absl::StatusOr<ImageHeader> ReadBmpHeader(std::string_view bytes);

// Implements DecodeImage for BMP. Requires a header that has passed CheckImageSize.
absl::StatusOr<print::Image> DecodeBmp(std::string_view bytes);

}  // namespace whorl::formats

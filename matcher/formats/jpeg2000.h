#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/print/image.h"

namespace whorl::formats {

// Implements DecodeImage for a JP2 file or a bare JPEG 2000 codestream. Requires that the result of
// ReadJpeg2000Header has passed CheckImageSize.
absl::StatusOr<print::Image> DecodeJpeg2000(std::string_view bytes);

}  // namespace whorl::formats

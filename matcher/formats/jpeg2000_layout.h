#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/formats/resolution.h"

namespace whorl::formats {

// Returns the dimensions of a JPEG 2000 image. Returns INVALID_ARGUMENT if it has corrupt headers,
// a palette, or too many tiles, channels, code blocks or packets. The decoder spends memory and CPU
// time on each of these, regardless of the file's size.
absl::StatusOr<ImageHeader> ReadJpeg2000Header(std::string_view bytes);

// Returns the capture resolution of a JP2 file, or else its display resolution. It may be unknown.
Resolution ReadJpeg2000Resolution(std::string_view bytes);

}  // namespace whorl::formats

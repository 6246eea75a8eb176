#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/image.h"

namespace whorl::formats {

// Returns the dimensions of an image in the FBI's Wavelet Scalar Quantization (WSQ) format, or
// INVALID_ARGUMENT if its segments are corrupt. Thread-safe.
absl::StatusOr<ImageHeader> ReadWsqHeader(std::string_view bytes);

// Decodes a WSQ image. The resolution is that of the NISTCOM comment, or 0 without one. Returns
// INVALID_ARGUMENT if the image is corrupt, too small or exceeds a limit. Thread-safe.
absl::StatusOr<print::Image> DecodeWsq(std::string_view bytes);

}  // namespace whorl::formats

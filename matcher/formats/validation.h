#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <string_view>

#include "matcher/formats/records.h"

namespace whorl::formats {

// Returns INVALID_ARGUMENT if `finger_count` exceeds kMaxSampleFingers.
absl::Status CheckFingerCount(size_t finger_count);

// Returns INVALID_ARGUMENT if the image is empty, exceeds a limit in limits.h, or declares more
// pixels than `encoded_bytes` can plausibly hold. Call it before allocating the pixels.
absl::Status CheckImageSize(const ImageHeader& header, size_t encoded_bytes);

// Returns INVALID_ARGUMENT for data in `format` that ends prematurely.
absl::Status MakeTruncationError(std::string_view format);

// Returns INVALID_ARGUMENT for an image that a decoding library rejected.
absl::Status MakeDecodingError(std::string_view format, std::string_view library_message = "");

}  // namespace whorl::formats

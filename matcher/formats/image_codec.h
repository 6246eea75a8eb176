#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/image.h"

namespace whorl::formats {

// Returns the name of the image format whose signature starts `bytes`, such as "PNG" or "WSQ", or
// nullopt if no supported format matches.
std::optional<std::string_view> DetectImageFormat(std::string_view bytes);

// Returns the number of images in a file, at most `max_page_count`. Only TIFF has more than one.
int CountPages(std::string_view bytes, int max_page_count);

// Returns the pixel count that the image's header declares, without decoding the image. Returns
// INVALID_ARGUMENT if the header is corrupt or the image exceeds a limit in limits.h.
absl::StatusOr<int64_t> CountPixels(const ImageRecord& record);

// Decodes `record` to 8-bit grayscale, applying its alpha channel and orientation tag. The
// resolution is `record.resolution` if known, otherwise the image's own tag. Returns
// INVALID_ARGUMENT if the image is corrupt or exceeds a limit. Thread-safe.
absl::StatusOr<print::Image> DecodeImage(const ImageRecord& record);

// Encodes `image` as a PNG with a resolution tag, if the resolution is known. Returns
// INVALID_ARGUMENT if the image is empty or too large.
absl::StatusOr<std::string> EncodePng(const print::Image& image);

// Encodes `image` as a binary PGM, which has no resolution tag.
std::string EncodePgm(const print::Image& image);

}  // namespace whorl::formats

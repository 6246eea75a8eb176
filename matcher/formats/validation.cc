#include "matcher/formats/validation.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "matcher/formats/limits.h"

namespace whorl::formats {
namespace {

// The compression ratio is bounded so that a small file cannot cause a large allocation. One print
// on an empty A4 page compresses to 200 gray or 2700 bilevel pixels per byte. An image the size of
// a slap scanner's platen is allowed at any ratio.
constexpr int64_t kBasePixelLimit = 2'500'000;
constexpr int64_t kMaxGrayPixelsPerByte = 256;
constexpr int64_t kMaxBilevelPixelsPerByte = 4096;

}  // namespace

absl::Status CheckFingerCount(size_t finger_count) {
  if (finger_count <= kMaxSampleFingers) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the file exceeds the limit of ", kMaxSampleFingers, " fingers"));
}

absl::Status CheckImageSize(const ImageHeader& header, size_t encoded_bytes) {
  const int64_t width = header.width, height = header.height;
  const auto make_error = [&](auto... reason) {
    return absl::InvalidArgumentError(
        absl::StrCat("an image of ", width, " x ", height, " pixels ", reason...));
  };
  if (width < 1 || height < 1) return make_error("is empty");
  if (std::max(width, height) > kMaxImageSide || width * height > kMaxImagePixels) {
    return make_error("exceeds the limit of ", kMaxImagePixels / 1'000'000, " million pixels and ",
                      kMaxImageSide, " per side: crop it to the fingers");
  }
  const int64_t max_pixels_per_byte =
      header.is_bilevel ? kMaxBilevelPixelsPerByte : kMaxGrayPixelsPerByte;
  if (width * height >
      kBasePixelLimit + max_pixels_per_byte * static_cast<int64_t>(encoded_bytes)) {
    return make_error("in only ", encoded_bytes,
                      " bytes is blank, truncated or corrupt; if it contains a finger, crop it");
  }
  return absl::OkStatus();
}

absl::Status MakeTruncationError(std::string_view format) {
  return absl::InvalidArgumentError(
      absl::StrCat("the ", format, " data is truncated or corrupt: resend the complete file"));
}

absl::Status MakeDecodingError(std::string_view format, std::string_view library_message) {
  return absl::InvalidArgumentError(
      absl::StrCat("the ", format, " image is truncated, corrupt or an unsupported variant",
                   library_message.empty() ? "" : absl::StrCat(" (", library_message, ")"),
                   ": resend the complete file, or save it as a grayscale PNG"));
}

}  // namespace whorl::formats

// Fuzzes the image header parsers, and the code that prepares an image for a decoding library or
// converts its output. The libraries are prebuilt, so they give no coverage feedback.

#include <absl/log/check.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "matcher/formats/image_codec.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace whorl::formats;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // Larger images add no coverage and would dominate the run time.
  constexpr int64_t kMaxPixelCount = 1 << 15;
  const ImageRecord record{.bytes = bytes, .page_index = CountPages(bytes, 3) - 1};
  const absl::StatusOr<int64_t> pixel_count = CountPixels(record);
  if (!pixel_count.ok() || *pixel_count > kMaxPixelCount) return 0;
  // The limits are checked against the header, so the decoder must not exceed it.
  if (const auto image = DecodeImage(record); image.ok()) {
    CHECK_LE(std::ssize(image->pixels), *pixel_count);
  }
  return 0;
}

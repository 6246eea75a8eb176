#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "matcher/print/image.h"

namespace whorl::formats {

struct MagickOptions {
  int page_index = 0;
  // Interprets 8-bit gray and alpha as the high and low bytes of a 16-bit gray sample.
  bool has_low_byte_in_alpha = false;
};

struct MagickResult {
  print::Image image;
  // The library's message about a fault that it recovered from, or empty.
  std::string warning;
};

// Decodes `bytes` with the GraphicsMagick coder `format`: "BMP", "JPEG", "PNG", "PNM" or "TIFF".
// Applies the orientation, and reads the resolution from the format's own tag or else from EXIF.
// Requires a header that has passed CheckImageSize. Returns INVALID_ARGUMENT if decoding fails.
// Thread-safe; runs on the calling thread and writes no files.
absl::StatusOr<MagickResult> DecodeWithMagick(const char* format, std::string_view bytes,
                                              const MagickOptions& options = {});

}  // namespace whorl::formats

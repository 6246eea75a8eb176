#pragma once

#include <absl/status/statusor.h>

#include <string_view>

#include "matcher/formats/records.h"
#include "matcher/print/image.h"

namespace whorl::formats {

// Returns the number of pages of a TIFF or BigTIFF file, from 1 to `max_page_count`.
int CountTiffPages(std::string_view bytes, int max_page_count);

// Returns the dimensions of a page. Returns INVALID_ARGUMENT if its directory is corrupt, or its
// tiles or channels would need far more memory than its pixels.
absl::StatusOr<ImageHeader> ReadTiffHeader(std::string_view bytes, int page_index);

// Implements DecodeImage for TIFF. Requires a header that has passed CheckImageSize.
absl::StatusOr<print::Image> DecodeTiff(std::string_view bytes, int page_index);

}  // namespace whorl::formats

#pragma once

#include <absl/status/statusor.h>

#include "matcher/extract/extractor.h"
#include "matcher/formats/resolution.h"
#include "matcher/print/image.h"

namespace whorl::sample {

// One finger cropped from a slap or a card. It is not rotated, because interpolation would blur it.
struct Segment {
  print::Image image;
  int left = 0;  // The origin of `image` in the source, in source pixels.
  int top = 0;
};

// Extracts the finger in `segment` of `source`, with coordinates relative to `source`.
// `resolution` is the one at which the finger was located: the declared one, or an estimate.
absl::StatusOr<extract::ExtractionResult> ExtractSegment(const print::Image& source,
                                                         Segment segment,
                                                         formats::Resolution resolution);

}  // namespace whorl::sample

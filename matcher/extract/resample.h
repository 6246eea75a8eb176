#pragma once

#include "matcher/print/image.h"

namespace whorl::extract {

// Returns `image` scaled to `width` by `height` pixels. The borders stay aligned: output pixel x
// samples the source at (x + 0.5) * image.width / width - 0.5.
print::Image ResampleImage(const print::Image& image, int width, int height);

// Returns `image` rotated counterclockwise by `quarter_turn_count` (0 to 3) times 90 degrees.
print::Image RotateImage(print::Image image, int quarter_turn_count);

}  // namespace whorl::extract

#pragma once

#include "matcher/formats/resolution.h"
#include "matcher/print/image.h"
#include "matcher/print/plane.h"

namespace whorl::sample {

inline constexpr int kPresenceCellSize = 16;  // Pixels at 500 ppi.

// Returns the confidence, from 0 to 1, that each cell of `image` contains ridges. Paper texture,
// handwriting, printed text and punch holes score low. The map costs far less than feature
// extraction, and is accurate enough only to locate fingers. `resolution` must be known.
print::Plane<float> ComputeRidgePresence(const print::Image& image, formats::Resolution resolution);

}  // namespace whorl::sample

#pragma once

#include <array>

#include "matcher/print/image.h"

namespace whorl::scanner {

inline constexpr float kMillimetersPerInch = 25.4F;

// The side length of the square regions into which the specifications divide the platen.
inline constexpr float kRegionInches = 0.25F;

// The pixel count of each gray level.
using GrayHistogram = std::array<int, 256>;

GrayHistogram ComputeGrayHistogram(const print::Image& image);

double ComputeMeanGray(const print::Image& image);

// Returns a copy of the given rectangle, which must lie within `image`.
print::Image CropImage(const print::Image& image, int left, int top, int width, int height);

}  // namespace whorl::scanner

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "matcher/print/image.h"

// Conversions from a decoder's samples to an upright 8-bit gray image.

namespace whorl::formats {

// Returns the ITU-R BT.601 luma of an 8-bit color. A gray color keeps its value.
inline uint8_t ComputeLuma(uint8_t red, uint8_t green, uint8_t blue) {
  return (77 * red + 150 * green + 29 * blue + 128) >> 8;
}

// Returns the right shift that reduces samples of at most `max_sample` to 8 bits. It depends on the
// data, because sensors with 10 to 14 bits store their values in the low bits of 16.
int ComputeDepthShift(uint32_t max_sample);

// Returns the 8 most significant bits in use of each of `samples`, which must not be empty.
std::vector<uint8_t> ReduceTo8Bits(std::span<const uint16_t> samples);

// Merges `alpha` (0 is transparent) into `gray`, which has the same nonzero size:
// - A constant alpha, or one that repeats the gray level or its inverse, is ignored.
// - If the visible pixels have one gray level, alpha holds the ridges, and opaque becomes black.
// - Any other image is composited onto white.
void MergeAlpha(std::span<const uint8_t> alpha, std::span<uint8_t> gray);

// Returns `image` as it is displayed under the EXIF or TIFF `orientation`, with its resolutions
// swapped if its axes are. A value outside [2, 8] leaves it unchanged.
print::Image ApplyOrientation(print::Image image, int orientation);

}  // namespace whorl::formats

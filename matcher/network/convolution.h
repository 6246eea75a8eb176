#pragma once

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "matcher/print/plane.h"

namespace whorl::network {

// A multichannel feature map with values in [0, kMaxValue] and a one-pixel border of zeros.
class Activations {
 public:
  // Seven bits, so that the sum of two products with 8-bit weights fits in 16 bits, as AVX2
  // requires.
  static constexpr int kMaxValue = 127;

  // A half-open range of columns.
  struct Span {
    int begin = 0;
    int end = 0;
  };

  Activations(int width, int height, int channel_count)
      : width_(width),
        height_(height),
        channel_count_(channel_count),
        spans_(height, {0, width}),
        values_(static_cast<size_t>(height + 2) * row_bytes() +
                kPaddingPixelCount * channel_count) {}

  int width() const { return width_; }
  int height() const { return height_; }
  int channel_count() const { return channel_count_; }
  int row_bytes() const { return (width_ + 2) * channel_count_; }

  // The active columns of row `y`; initially all. Convolutions leave the other columns 0.
  Span& span(int y) { return spans_[y]; }
  Span span(int y) const { return spans_[y]; }
  // Returns the active columns of output row `y` of a convolution with `stride`.
  Span GetOutputSpan(int y, int stride) const {
    const Span first = spans_[y * stride], last = spans_[(y + 1) * stride - 1];
    return {std::min(first.begin, last.begin) / stride,
            (std::max(first.end, last.end) + stride - 1) / stride};
  }

  // The channels of a pixel. Coordinates -1, width() and height() address the border.
  uint8_t* at(int x, int y) { return values_.data() + GetOffset(x, y); }
  const uint8_t* at(int x, int y) const { return values_.data() + GetOffset(x, y); }

 private:
  // Pixels that a kernel may read past the last row when it computes a partial tile.
  static constexpr int kPaddingPixelCount = 32;

  size_t GetOffset(int x, int y) const {
    return static_cast<size_t>(y + 1) * row_bytes() + (x + 1) * channel_count_;
  }

  int width_, height_, channel_count_;
  std::vector<Span> spans_;
  std::vector<uint8_t> values_;
};

// A quantized convolution layer. Each output is scale * (sum of products) + bias.
struct Convolution {
  // A kernel row is accumulated in runs of this many weights. In each group of four, the first two
  // go to one 16-bit accumulator and the last two to another. The weights must not overflow either.
  static constexpr int kRunLength = 24;

  int input_count = 0;   // A multiple of 4.
  int output_count = 0;  // A multiple of 16.
  int kernel_size = 0;   // The side length: 1 or 3.
  int stride = 0;        // 1 or 2.
  std::vector<float> scales;
  std::vector<float> biases;
  // Indexed by kernel row, kernel column, group of four inputs, output, then input in the group.
  hwy::AlignedVector<int8_t> weights;
};

// Applies `layer` to `input`, then rounds and clamps the outputs. Bit-identical on every SIMD
// target.
Activations Convolve(const Convolution& layer, const Activations& input);

// Applies `layer` without rounding or clamping. Each row of the result has interleaved channels.
print::Plane<float> ConvolveToFloats(const Convolution& layer, const Activations& input);

// Adds `coarse`, upsampled by 2, to `fine`, saturating at kMaxValue.
void AddUpsampled(const Activations& coarse, Activations& fine);

}  // namespace whorl::network

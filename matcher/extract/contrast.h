#pragma once

#include "matcher/network/convolution.h"
#include "matcher/print/image.h"
#include "matcher/print/plane.h"

namespace whorl::extract {

// A rectangle in pixels. It may extend past the right and bottom edges of the image.
struct Region {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

// The local mean and standard deviation of the gray levels of an image.
class LocalContrast {
 public:
  static constexpr int kBlockSize = 8;  // In pixels.

  // The maximum deviation of blank paper, in gray levels. After contrast normalization, the network
  // could mistake paper grain for ridges.
  static constexpr float kPaperDeviation = 3.5F;

  // `image` must outlive this object.
  explicit LocalContrast(const print::Image& image);

  // Returns the bounding box of the non-blank blocks, with sides rounded up to multiples of 16. It
  // is empty if the whole image is blank.
  Region FindContentRegion() const;

  // Returns the standard deviation of the gray levels around pixel (`x`, `y`).
  float GetDeviation(int x, int y) const {
    return deviation_.GetClamped(x / kBlockSize, y / kBlockSize);
  }

  // Returns the ridge network's input: `region` with normalized contrast, at half size, with each
  // 2x2 pixel block as four channels. Must match the normalization in
  // matcher/tools/training/examples.py.
  network::Activations NormalizeRegion(const Region& region) const;

 private:
  // Returns the span from the first to the last non-blank block of `row`; `end` is 0 if there is
  // none.
  network::Activations::Span FindContentBlocks(int row) const;

  const print::Image& image_;
  print::Plane<float> mean_;
  print::Plane<float> deviation_;
  float max_deviation_ = 0;
};

}  // namespace whorl::extract

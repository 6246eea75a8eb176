#include "matcher/tools/scanner/image_util.h"

#include <cstdint>
#include <numeric>

namespace whorl::scanner {

GrayHistogram ComputeGrayHistogram(const print::Image& image) {
  GrayHistogram histogram{};
  for (const uint8_t gray : image.pixels) ++histogram[gray];
  return histogram;
}

double ComputeMeanGray(const print::Image& image) {
  return std::accumulate(image.pixels.begin(), image.pixels.end(), 0.0) / image.pixels.size();
}

print::Image CropImage(const print::Image& image, int left, int top, int width, int height) {
  print::Image crop{width, height, {}, image.ppi_x, image.ppi_y};
  crop.pixels.reserve(static_cast<size_t>(width) * height);
  for (int y = top; y < top + height; ++y) {
    const auto row = image.pixels.begin() + y * image.width + left;
    crop.pixels.insert(crop.pixels.end(), row, row + width);
  }
  return crop;
}

}  // namespace whorl::scanner

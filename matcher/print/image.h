#pragma once

#include <cstdint>
#include <vector>

namespace whorl::print {

// An 8-bit grayscale image in row-major order from the top left; 0 is black.
struct Image {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> pixels;
  // Pixels per inch along each axis; 0 when unknown.
  float ppi_x = 0;
  float ppi_y = 0;

  uint8_t at(int x, int y) const { return pixels[static_cast<size_t>(y) * width + x]; }
  uint8_t& at(int x, int y) { return pixels[static_cast<size_t>(y) * width + x]; }
};

}  // namespace whorl::print

#pragma once

#include <algorithm>
#include <vector>

namespace whorl::print {

// A two-dimensional array in row-major order.
template <typename T>
struct Plane {
  Plane() = default;
  Plane(int width, int height, T value = {})
      : width(width), height(height), values(static_cast<size_t>(width) * height, value) {}

  bool contains(int x, int y) const { return x >= 0 && y >= 0 && x < width && y < height; }
  const T& at(int x, int y) const { return values[static_cast<size_t>(y) * width + x]; }
  T& at(int x, int y) { return values[static_cast<size_t>(y) * width + x]; }

  // Returns the value at (`x`, `y`), with the coordinates clamped to the plane.
  const T& GetClamped(int x, int y) const {
    return at(std::clamp(x, 0, width - 1), std::clamp(y, 0, height - 1));
  }

  // Returns the bilinear interpolation at (`x`, `y`), with the coordinates clamped to the plane.
  // Samples lie at integer coordinates.
  T Interpolate(float x, float y) const {
    x = std::clamp<float>(x, 0, width - 1);
    y = std::clamp<float>(y, 0, height - 1);
    const int left = x, top = y;
    const float x_fraction = x - left, y_fraction = y - top;
    const auto interpolate_row = [&](int row) {
      return GetClamped(left, row) * (1 - x_fraction) + GetClamped(left + 1, row) * x_fraction;
    };
    return interpolate_row(top) * (1 - y_fraction) + interpolate_row(top + 1) * y_fraction;
  }

  int width = 0;
  int height = 0;
  std::vector<T> values;
};

}  // namespace whorl::print

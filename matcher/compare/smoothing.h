#pragma once

#include "matcher/print/plane.h"

namespace whorl::compare {

// Convolves `plane` with a separable two-sided exponential kernel that falls by the factor `decay`
// per element, with zeros outside the plane. The kernel sums to 1. `T` is a number or an array type
// with arithmetic operators.
template <typename T>
void SmoothExponentially(print::Plane<T>& plane, float decay) {
  const auto filter = [&](int first, int stride, int length, int line_stride, int line_count) {
    // The lines are independent, so the inner loop has no dependency chain.
    for (int i = 0; i < length; ++i) {
      T* value = &plane.values[first + i * stride];
      for (int line = 0; line < line_count; ++line, value += line_stride) {
        *value *= 1 - decay;
        if (i > 0) *value += decay * value[-stride];
      }
    }
  };
  const int width = plane.width, height = plane.height;
  filter(0, width, height, 1, width);
  filter((height - 1) * width, -width, height, 1, width);
  filter(0, 1, width, width, height);
  filter(width - 1, -1, width, width, height);
}

}  // namespace whorl::compare

#include "matcher/tools/scanner/spectrum.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <utility>
#include <vector>

#include "matcher/tools/scanner/image_util.h"

namespace whorl::scanner {
namespace {

using print::Image;
using print::Plane;

// The maximum width and height, in pixels, of the crop that `FindDominantFrequency` transforms.
constexpr int kMaxAnalysisSize = 512;
// Components with fewer cycles than this across the crop are shading, not stripes.
constexpr float kMinCycleCount = 1.5F;

ComplexPlane TransposePlane(const ComplexPlane& plane) {
  // Copies in tiles, because rows that are a power of two apart map to the same cache sets.
  constexpr int kTileHeight = 8;
  ComplexPlane result(plane.height, plane.width);
  for (int top = 0; top < plane.height; top += kTileHeight) {
    const int bottom = std::min(top + kTileHeight, plane.height);
    for (int x = 0; x < plane.width; ++x) {
      for (int y = top; y < bottom; ++y) result.at(y, x) = plane.at(x, y);
    }
  }
  return result;
}

void TransformPlane(ComplexPlane& plane, bool is_inverse) {
  Eigen::FFT<float> fft;
  fft.SetFlag(Eigen::FFT<float>::Unscaled);
  for (int axis = 0; axis < 2; ++axis) {
    ComplexPlane output = plane;
    // A transform of length 1 is the identity, and Eigen does not support that length.
    if (plane.width > 1) {
      for (int y = 0; y < plane.height; ++y) {
        if (is_inverse) {
          fft.inv(&output.at(0, y), &plane.at(0, y), plane.width);
        } else {
          fft.fwd(&output.at(0, y), &plane.at(0, y), plane.width);
        }
      }
    }
    plane = TransposePlane(output);
  }
}

// Returns a Hann window, scaled to a mean square of 1 / `size`.
std::vector<float> MakeHannWindow(int size) {
  std::vector<float> weights(size);
  for (int i = 0; i < size; ++i) {
    weights[i] =
        std::pow(std::sin(std::numbers::pi * (i + 0.5) / size), 2) / std::sqrt(3.0 / 8 * size);
  }
  return weights;
}

// Returns the offset of a peak from its bin, in [-0.5, 0.5], by parabolic interpolation of the
// logarithms of three adjacent power values.
double InterpolatePeakOffset(float previous, float peak, float next) {
  const double rise = std::log(peak / (previous + 1e-12)), fall = std::log(peak / (next + 1e-12));
  return rise + fall > 0 ? std::clamp((rise - fall) / (2 * (rise + fall)), -0.5, 0.5) : 0;
}

}  // namespace

void ApplyFourierTransform(ComplexPlane& plane) { TransformPlane(plane, /*is_inverse=*/false); }

void ApplyInverseFourierTransform(ComplexPlane& plane) {
  TransformPlane(plane, /*is_inverse=*/true);
}

PowerSpectrum ComputePowerSpectrum(const Image& image) {
  ComplexPlane plane(std::bit_ceil<unsigned>(image.width), std::bit_ceil<unsigned>(image.height));
  const float mean_gray = ComputeMeanGray(image);
  const std::vector<float> x_window = MakeHannWindow(image.width);
  const std::vector<float> y_window = MakeHannWindow(image.height);
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      plane.at(x, y) = (image.at(x, y) - mean_gray) * x_window[x] * y_window[y];
    }
  }
  ApplyFourierTransform(plane);
  Plane<float> power(plane.width, plane.height);
  std::ranges::transform(plane.values, power.values.begin(),
                         [](std::complex<float> value) { return std::norm(value); });
  return {std::move(power), mean_gray};
}

std::complex<double> FindDominantFrequency(const Image& image) {
  const int width = std::min(image.width, kMaxAnalysisSize);
  const int height = std::min(image.height, kMaxAnalysisSize);
  const Image crop =
      CropImage(image, (image.width - width) / 2, (image.height - height) / 2, width, height);
  const Plane<float> power = ComputePowerSpectrum(crop).power;
  int peak_x = 0, peak_y = 0;
  float peak_power = 0;
  for (int y = 0; y < power.height; ++y) {
    for (int x = 0; x <= power.width / 2; ++x) {
      if (power.at(x, y) <= peak_power) continue;
      const float cycle_count = std::hypot(GetBinFrequency(x, power.width) * width,
                                           GetBinFrequency(y, power.height) * height);
      if (cycle_count < kMinCycleCount) continue;
      peak_power = power.at(x, y);
      peak_x = x;
      peak_y = y;
    }
  }
  const auto get_neighbor = [&](int dx, int dy) {
    return power.at((peak_x + dx + power.width) % power.width,
                    (peak_y + dy + power.height) % power.height);
  };
  const double x_offset =
      InterpolatePeakOffset(get_neighbor(-1, 0), peak_power, get_neighbor(1, 0));
  const double y_offset =
      InterpolatePeakOffset(get_neighbor(0, -1), peak_power, get_neighbor(0, 1));
  return {GetBinFrequency(peak_x, power.width) + x_offset / power.width,
          GetBinFrequency(peak_y, power.height) + y_offset / power.height};
}

}  // namespace whorl::scanner

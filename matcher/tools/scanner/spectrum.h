#pragma once

#include <complex>

#include "matcher/print/image.h"
#include "matcher/print/plane.h"

namespace whorl::scanner {

using ComplexPlane = print::Plane<std::complex<float>>;

// Replace `plane` with its 2D discrete Fourier transform or the inverse. Neither is normalized, so
// a round trip multiplies by the element count. The width and height must be powers of two.
void ApplyFourierTransform(ComplexPlane& plane);
void ApplyInverseFourierTransform(ComplexPlane& plane);

// Returns the frequency of bin `index` in a transform of `size` bins, in cycles per pixel, in
// [-0.5, 0.5).
constexpr float GetBinFrequency(int index, int size) {
  return static_cast<float>(index < size / 2 ? index : index - size) / size;
}

struct PowerSpectrum {
  print::Plane<float> power;  // Scaled so that the power of white noise equals its variance.
  float mean_gray = 0;
};

// Returns the power spectrum of `image` after subtracting its mean, applying a Hann window and
// zero-padding each dimension to a power of two.
PowerSpectrum ComputePowerSpectrum(const print::Image& image);

// Returns the dominant spatial frequency in the center of `image`, as x + iy cycles per pixel.
std::complex<double> FindDominantFrequency(const print::Image& image);

}  // namespace whorl::scanner

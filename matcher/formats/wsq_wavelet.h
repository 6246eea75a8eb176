#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace whorl::formats {

inline constexpr int kWsqSubbandCount = 64;
// In a smaller image, the deepest level of the transform has lines of fewer than two samples.
inline constexpr int kWsqMinSide = 32;

// A pair of analysis filters, each stored from its center outward. If the lengths are odd, both
// filters are symmetric about a sample. If they are even, the high-pass filter is antisymmetric.
struct WsqFilters {
  bool has_even_length = false;
  std::vector<float> low_pass;
  std::vector<float> high_pass;
};

// One term of a weighted sum of rows: the operand of the SIMD kernel.
struct WsqTerm {
  const float* samples = nullptr;
  float weight = 0;
};

// Receives row `y` of an image. `row` is valid only during the call.
using WsqRowCallback = std::function<void(int y, const float* row)>;

// Returns the coefficient count of each subband of an image of `width` x `height` pixels.
std::array<size_t, kWsqSubbandCount> ComputeWsqSubbandSizes(int width, int height);

// Computes the inverse wavelet transform and calls `consume_row` for each row, from the top. Each
// element of `subbands` points to coefficients in row-major order, or is null if all are zero.
void InvertWsqTransform(int width, int height, const WsqFilters& filters,
                        std::span<const float* const, kWsqSubbandCount> subbands,
                        const WsqRowCallback& consume_row);

}  // namespace whorl::formats

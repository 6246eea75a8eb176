#include "matcher/extract/resample.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

#include "matcher/simd/targets.h"

// clang-format off
#include <hwy/highway.h>  // Must come after targets.h.
// clang-format on

namespace whorl::extract {
namespace {

using print::Image;

// The Catmull-Rom kernel, which keeps ridges sharper than linear interpolation.
float EvaluateCubic(float distance) {
  const float d = std::abs(distance);
  return d < 1 ? (1.5F * d - 2.5F) * d * d + 1 : d < 2 ? ((2.5F - 0.5F * d) * d - 4) * d + 2 : 0;
}

// The fractional bits of a weight, chosen so that a weighted sum of zero-centered gray levels fits
// in 16 bits. Integer sums vectorize well and are identical on every processor.
constexpr int kWeightBits = 7;
constexpr int kMidGray = 128;
constexpr int kTapsPerVector = 8;

// The filter weights that map `source_size` samples to each of `target_size` samples. Downsampling
// widens the filter.
class FilterTaps {
 public:
  FilterTaps(int source_size, int target_size) {
    const float step = static_cast<float>(source_size) / target_size,
                filter_scale = std::max(step, 1.0F);
    tap_count_ = std::ceil(4 * filter_scale / kTapsPerVector) * kTapsPerVector;
    weights_.resize(static_cast<size_t>(target_size) * tap_count_);
    std::vector<float> exact_weights;
    for (int i = 0; i < target_size; ++i) {
      const float center = (i + 0.5F) * step - 0.5F;
      const int first_index =
          first_indexes_.emplace_back(std::max<int>(0, std::floor(center - 2 * filter_scale) + 1));
      exact_weights.clear();
      for (int j = first_index; j < std::min(source_size, first_index + tap_count_); ++j) {
        exact_weights.push_back(EvaluateCubic((j - center) / filter_scale));
      }
      const float scale =
          (1 << kWeightBits) / std::reduce(exact_weights.begin(), exact_weights.end());
      // Rounding the running sum keeps the total exact.
      float sum = 0;
      int rounded_sum = 0;
      for (size_t j = 0; j < exact_weights.size(); ++j) {
        sum += exact_weights[j] * scale;
        rounded_sum += weights_[i * tap_count_ + j] = std::lrint(sum) - rounded_sum;
      }
    }
  }

  // A multiple of kTapsPerVector; padding taps have weight 0.
  int tap_count() const { return tap_count_; }
  int first_index(int i) const { return first_indexes_[i]; }
  const int16_t* weights(int i) const { return &weights_[static_cast<size_t>(i) * tap_count_]; }

 private:
  int tap_count_;
  std::vector<int> first_indexes_;
  std::vector<int16_t> weights_;
};

void AddWeightedRow(const uint8_t* __restrict pixels, int16_t weight, int width,
                    int16_t* __restrict line) {
  for (int x = 0; x < width; ++x) line[x] += (pixels[x] - kMidGray) * weight;
}

// Uses explicit vectors because an output pixel usually has only one vector of taps, for which an
// auto-vectorized loop would spend its time in the prologue and epilogue.
HWY_ATTR void ResampleLine(const int16_t* __restrict line, const FilterTaps& column_taps, int width,
                           uint8_t* __restrict pixels) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::FixedTag<int16_t, kTapsPerVector> tap_tag;
  const hn::FixedTag<int32_t, kTapsPerVector / 2> sum_tag;
  constexpr int kFractionBits = 2 * kWeightBits;
  constexpr int kRoundingOffset = (kMidGray << kFractionBits) + (1 << (kFractionBits - 1));
  for (int x = 0; x < width; ++x) {
    const int16_t* gray_levels = line + column_taps.first_index(x);
    const int16_t* weights = column_taps.weights(x);
    auto sums = hn::Zero(sum_tag);
    for (int i = 0; i < column_taps.tap_count(); i += kTapsPerVector) {
      sums += hn::WidenMulPairwiseAdd(sum_tag, hn::LoadU(tap_tag, gray_levels + i),
                                      hn::LoadU(tap_tag, weights + i));
    }
    const int sum = kRoundingOffset + hn::ReduceSum(sum_tag, sums);
    pixels[x] = std::clamp(sum >> kFractionBits, 0, 255);
  }
}

}  // namespace

Image ResampleImage(const Image& image, int width, int height) {
  if (width == image.width && height == image.height) return image;
  const FilterTaps column_taps(image.width, width), row_taps(image.height, height);
  Image result{.width = width,
               .height = height,
               .pixels = std::vector<uint8_t>(static_cast<size_t>(width) * height),
               .ppi_x = image.ppi_x * width / image.width,
               .ppi_y = image.ppi_y * height / image.height};
  std::vector<int16_t> line;
  for (int y = 0; y < height; ++y) {
    const std::span weights(row_taps.weights(y), row_taps.tap_count());
    line.assign(image.width + column_taps.tap_count(), 0);
    for (size_t i = 0; i < weights.size(); ++i) {
      if (weights[i] == 0) continue;
      AddWeightedRow(&image.pixels[(row_taps.first_index(y) + i) * image.width], weights[i],
                     image.width, line.data());
    }
    ResampleLine(line.data(), column_taps, width, &result.at(0, y));
  }
  return result;
}

Image RotateImage(Image image, int quarter_turn_count) {
  for (; quarter_turn_count > 0; --quarter_turn_count) {
    Image rotated{image.height, image.width, image.pixels, image.ppi_y, image.ppi_x};
    for (int y = 0; y < rotated.height; ++y) {
      for (int x = 0; x < rotated.width; ++x) rotated.at(x, y) = image.at(image.width - 1 - y, x);
    }
    image = std::move(rotated);
  }
  return image;
}

}  // namespace whorl::extract

#include "matcher/extract/contrast.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace whorl::extract {
namespace {

using network::Activations;
using print::Image;
using print::Plane;

constexpr int kBlockSize = LocalContrast::kBlockSize;
// Contrast below this fraction of the image's maximum is not fully amplified, so that the network
// can distinguish latent residue and paper from the finger.
constexpr float kGainFloorFraction = 0.15F;
// Blocks with contrast below this fraction of the maximum are blank.
constexpr float kBlankFraction = 0.04F;
constexpr float kMeanLevel = 64;
constexpr float kLevelsPerDeviation = 30;

Plane<float> ApplyBoxFilter(const Plane<float>& plane) {
  Plane<float> means(plane.width, plane.height);
  for (int y = 0; y < plane.height; ++y) {
    const auto sum_column = [&](int x) {
      return plane.GetClamped(x, y - 1) + plane.GetClamped(x, y) + plane.GetClamped(x, y + 1);
    };
    for (int x = 0; x < plane.width; ++x) {
      means.at(x, y) = (sum_column(x - 1) + sum_column(x) + sum_column(x + 1)) / 9;
    }
  }
  return means;
}

// Interpolates the per-block values `blocks` to per-pixel values for row `y` of `region`.
void InterpolateRow(const Plane<float>& blocks, const Region& region, int y,
                    std::vector<float>& row) {
  const int upper_row = (y + kBlockSize / 2) / kBlockSize - 1;
  const float y_fraction = (y + 0.5F) / kBlockSize - 0.5F - upper_row;
  const auto interpolate_block = [&](int x) {
    return blocks.GetClamped(x, upper_row) * (1 - y_fraction) +
           blocks.GetClamped(x, upper_row + 1) * y_fraction;
  };
  // Each iteration fills the pixels between two block centers, so `row` is offset by half a block.
  float start_value = interpolate_block(region.left / kBlockSize - 1);
  for (int x = 0; x <= region.width; x += kBlockSize) {
    const float end_value = interpolate_block((region.left + x) / kBlockSize);
    for (int i = 0; i < kBlockSize; ++i)
      row[x + i] = start_value + (end_value - start_value) * ((i + 0.5F) / kBlockSize);
    start_value = end_value;
  }
}

}  // namespace

LocalContrast::LocalContrast(const Image& image) : image_(image) {
  const int column_count = (image.width + kBlockSize - 1) / kBlockSize;
  Plane<float> means(column_count, (image.height + kBlockSize - 1) / kBlockSize),
      mean_squares = means;
  std::vector<int> column_sums, column_squares;
  for (int row = 0; row < means.height; ++row) {
    column_sums.assign(image.width, 0);
    column_squares.assign(image.width, 0);
    for (int y = row * kBlockSize; y < (row + 1) * kBlockSize; ++y) {
      const uint8_t* pixels = &image.pixels[std::min(y, image.height - 1) * size_t(image.width)];
      for (int x = 0, width = image.width; x < width; ++x) {
        column_sums[x] += pixels[x];
        column_squares[x] += pixels[x] * pixels[x];
      }
    }
    for (int x = 0; x < column_count * kBlockSize; ++x) {
      const int column = std::min(x, image.width - 1);
      means.at(x / kBlockSize, row) += column_sums[column] / float{kBlockSize * kBlockSize};
      mean_squares.at(x / kBlockSize, row) +=
          column_squares[column] / float{kBlockSize * kBlockSize};
    }
  }
  mean_ = ApplyBoxFilter(means);
  deviation_ = ApplyBoxFilter(mean_squares);
  for (size_t i = 0; i < mean_.values.size(); ++i) {
    float& deviation = deviation_.values[i];
    deviation = std::sqrt(std::max(0.0F, deviation - mean_.values[i] * mean_.values[i]));
    max_deviation_ = std::max(max_deviation_, deviation);
  }
}

Activations::Span LocalContrast::FindContentBlocks(int row) const {
  const float max_blank_deviation = std::max(kBlankFraction * max_deviation_, kPaperDeviation);
  Activations::Span span{deviation_.width, 0};
  for (int x = 0; x < deviation_.width && row < deviation_.height; ++x) {
    if (deviation_.at(x, row) > max_blank_deviation) span = {std::min(span.begin, x), x + 1};
  }
  return span;
}

Region LocalContrast::FindContentRegion() const {
  int left = deviation_.width, top = deviation_.height, right = 0, bottom = 0;
  for (int y = 0; y < deviation_.height; ++y) {
    const auto [begin, end] = FindContentBlocks(y);
    if (end == 0) continue;
    left = std::min(left, begin);
    top = std::min(top, y);
    right = std::max(right, end);
    bottom = y + 1;
  }
  if (right == 0) return {};
  const auto compute_side = [](int block_count) { return (block_count + 1) / 2 * 2 * kBlockSize; };
  return {left * kBlockSize, top * kBlockSize, compute_side(right - left),
          compute_side(bottom - top)};
}

Activations LocalContrast::NormalizeRegion(const Region& region) const {
  Plane<float> gain = deviation_;
  for (float& value : gain.values) {
    value = kLevelsPerDeviation / (value + kGainFloorFraction * max_deviation_ + 1);
  }
  Activations input(region.width / 2, region.height / 2, 4);
  std::vector<float> means(region.width + kBlockSize), gains(means.size());
  std::vector<uint8_t> levels;
  const int visible_width = std::min(region.width, image_.width - region.left);
  for (int row = 0; row < region.height; ++row) {
    const int y = region.top + row;
    levels.assign(region.width, kMeanLevel);
    if (y < image_.height) {
      InterpolateRow(mean_, region, y, means);
      InterpolateRow(gain, region, y, gains);
      const uint8_t* pixels = &image_.pixels[y * size_t(image_.width) + region.left];
      const float *mean = &means[kBlockSize / 2], *factor = &gains[kBlockSize / 2];
      uint8_t* level = levels.data();
      for (int x = 0; x < visible_width; ++x) {
        const float value = kMeanLevel + 0.5F + (pixels[x] - mean[x]) * factor[x];
        level[x] = static_cast<int>(std::clamp<float>(value, 0, Activations::kMaxValue));
      }
    }
    uint8_t* channel_values = input.at(0, row / 2) + 2 * (row % 2);
    for (int x = 0; x < region.width; x += 2) std::copy_n(&levels[x], 2, channel_values + 2 * x);
  }
  for (int row = 0; row < region.height; row += kBlockSize) {
    const auto [begin, end] = FindContentBlocks((region.top + row) / kBlockSize);
    const Activations::Span active_columns{(begin * kBlockSize - region.left) / 2,
                                           (end * kBlockSize - region.left) / 2};
    for (int y = row / 2; y < (row + kBlockSize) / 2; ++y) input.span(y) = active_columns;
  }
  return input;
}

}  // namespace whorl::extract

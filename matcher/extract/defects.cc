#include "matcher/extract/defects.h"

#include <algorithm>
#include <utility>

namespace whorl::extract {
namespace {

using print::Image;

// In square millimeters. A typical flat impression covers 200 to 300.
constexpr float kMinContactArea = 120;

// Ridges and valleys have similar widths, so a patch's mean gray level is normally midway between
// theirs. A patch is dry or smudged if its mean is within this fraction of the range from either.
constexpr float kMinMeanMarginFraction = 0.27F;
constexpr float kMaxDefectiveFraction = 0.3F;  // Of the foreground patches.
constexpr int kPatchCellsPerSide = 3;          // More than one ridge period.
constexpr int kPixelsPerOutlier = 30;          // At each end of the gray range.

struct GrayStatistics {
  std::vector<float> patch_means;
  std::vector<uint8_t> pixels;  // A subsample of the foreground.
};

GrayStatistics CollectGrayStatistics(const Image& image, const RidgeMap& map) {
  constexpr int kPatchSize = kPatchCellsPerSide * RidgeMap::kCellSize;
  GrayStatistics statistics;
  for (int row = 0; row + kPatchCellsPerSide <= map.foreground.height; row += kPatchCellsPerSide) {
    for (int column = 0; column + kPatchCellsPerSide <= map.foreground.width;
         column += kPatchCellsPerSide) {
      const int left = map.region.left + column * RidgeMap::kCellSize;
      const int top = map.region.top + row * RidgeMap::kCellSize;
      if (!map.foreground.at(column + 1, row + 1)) continue;
      if (left + kPatchSize > image.width || top + kPatchSize > image.height) continue;
      int sum = 0;
      for (int y = 0; y < kPatchSize; ++y) {
        for (int x = 0; x < kPatchSize; ++x) sum += image.at(left + x, top + y);
        statistics.pixels.push_back(image.at(left + 5 * y % kPatchSize, top + y));
      }
      statistics.patch_means.push_back(sum / float{kPatchSize * kPatchSize});
    }
  }
  return statistics;
}

}  // namespace

std::vector<Defect> FindContactDefects(const Image& image, const RidgeMap& map) {
  std::vector<Defect> defects;
  if (map.ComputeFingerArea() < kMinContactArea) defects.push_back(Defect::kTooSmall);
  GrayStatistics statistics = CollectGrayStatistics(image, map);
  if (statistics.pixels.empty()) return defects;
  const auto select_level = [&](size_t rank) -> float {
    std::ranges::nth_element(statistics.pixels, statistics.pixels.begin() + rank);
    return statistics.pixels[rank];
  };
  const size_t outlier_count = statistics.pixels.size() / kPixelsPerOutlier;
  const float ridge_level = select_level(outlier_count),
              valley_level = select_level(statistics.pixels.size() - 1 - outlier_count);
  const float margin = kMinMeanMarginFraction * (valley_level - ridge_level);
  const auto dry_count = std::ranges::count_if(
      statistics.patch_means, [&](float mean) { return mean > valley_level - margin; });
  const auto smudged_count = std::ranges::count_if(
      statistics.patch_means, [&](float mean) { return mean < ridge_level + margin; });
  if (std::max(dry_count, smudged_count) > kMaxDefectiveFraction * statistics.patch_means.size()) {
    defects.push_back(dry_count > smudged_count ? Defect::kTooDry : Defect::kSmudged);
  }
  return defects;
}

}  // namespace whorl::extract

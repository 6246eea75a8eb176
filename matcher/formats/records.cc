#include "matcher/formats/records.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "matcher/formats/position_code.h"

namespace whorl::formats {
namespace {

using print::FingerprintFeatures;
using print::kMaxMinutiae;
using print::kMaxPrintSide;
using print::kPrintPpi;
using print::Minutia;

// Keeps the kMaxMinutiae minutiae of highest quality, breaking ties by distance to the centroid.
void TruncateMinutiae(std::vector<Minutia>& minutiae) {
  if (minutiae.size() <= kMaxMinutiae) return;
  float centroid_x = 0;
  float centroid_y = 0;
  for (const Minutia& minutia : minutiae) {
    centroid_x += static_cast<float>(minutia.x) / minutiae.size();
    centroid_y += static_cast<float>(minutia.y) / minutiae.size();
  }
  std::ranges::stable_sort(minutiae, {}, [&](const Minutia& minutia) {
    return std::pair(-minutia.quality, std::hypot(minutia.x - centroid_x, minutia.y - centroid_y));
  });
  minutiae.resize(kMaxMinutiae);
}

}  // namespace

absl::StatusOr<FingerprintFeatures> ToPrint(const MinutiaeRecord& record) {
  const Resolution source_resolution = record.resolution.ValueOr({kPrintPpi, kPrintPpi});
  const auto scale_length = [](int length, float ppi) {
    return static_cast<int>(std::lround(static_cast<double>(length) * kPrintPpi / ppi));
  };
  FingerprintFeatures print{
      .position = GetSingleFingerPosition(record.position_code),
      .width = std::clamp(scale_length(record.width, source_resolution.x), 1, kMaxPrintSide),
      .height = std::clamp(scale_length(record.height, source_resolution.y), 1, kMaxPrintSide),
      .source_ppi_x = source_resolution.x,
      .source_ppi_y = source_resolution.y,
      .pose = record.pose,
      .minutiae = record.minutiae};
  for (Minutia& minutia : print.minutiae) {
    const int x = scale_length(minutia.x, source_resolution.x);
    const int y = scale_length(minutia.y, source_resolution.y);
    if (std::min(x, y) < 0 || std::max(x, y) >= kMaxPrintSide) {
      return absl::InvalidArgumentError(
          absl::StrFormat("a minutia is outside the maximum image size of %d pixels per side: the "
                          "record is corrupt, or its resolution of %g ppi is wrong",
                          kMaxPrintSide, source_resolution.x));
    }
    minutia.x = x;
    minutia.y = y;
    // Some encoders write a size of 0, or the size of a cropped image.
    print.width = std::max(print.width, x + 1);
    print.height = std::max(print.height, y + 1);
  }
  TruncateMinutiae(print.minutiae);
  return print;
}

}  // namespace whorl::formats

#include "matcher/sample/finger_check.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "matcher/print/angle.h"

namespace whorl::sample {
namespace {

using print::FingerprintFeatures;
using print::Image;
using print::kPrintPpi;
using print::RidgeField;

constexpr float kCellSide = RidgeField::kCellSize * 25.4f / kPrintPpi;  // Millimeters.

// In square millimeters. A rolled finger covers up to 1,010, and its box on a card 1,550. The limit
// scales with a ridge period above kAdultPeriod pixels, because the resolution may be wrong.
constexpr float kMaxFingerArea = 1600;
constexpr float kAdultPeriod = 10;

// Minimum means of ComputeCellPeriodicity. The poorest real prints measure -0.04, and photographs
// up to 0. Those prints are small, so the stricter limit applies to a large area without a pose.
constexpr float kMinPeriodicity = -0.06f;
constexpr float kMinLargeAreaPeriodicity = 0.01f;
constexpr float kMinLargeArea = 250;          // Square millimeters.
constexpr int kMaxKnownPoseUncertainty = 64;  // Angle units.

// Returns the gray level of `image` at (`x`, `y`) in the coordinates of `print`, by bilinear
// interpolation.
float InterpolateGray(const Image& image, const FingerprintFeatures& print, float x, float y) {
  x = std::clamp<float>(x * print.source_ppi_x / kPrintPpi - 0.5f, 0, image.width - 1);
  y = std::clamp<float>(y * print.source_ppi_y / kPrintPpi - 0.5f, 0, image.height - 1);
  const int left = x, top = y;
  const auto interpolate_row = [&](int row) {
    const float gray = image.at(left, row);
    return gray + (x - left) * (image.at(std::min(left + 1, image.width - 1), row) - gray);
  };
  const float gray = interpolate_row(top);
  return gray + (y - top) * (interpolate_row(std::min(top + 1, image.height - 1)) - gray);
}

// Returns a value in [-1, 1] that is positive if the gray levels of a cell differ more at half its
// ridge period than at a whole period. In a photograph, the difference grows with the distance.
float ComputeCellPeriodicity(const Image& image, const FingerprintFeatures& print, int column,
                             int row) {
  constexpr int kSampleCount = 12;
  constexpr int kSamplesPerPeriod = 4;
  const RidgeField::Cell cell = print.field.GetCell(column, row);
  const float angle = print::ToRadians(cell.orientation);
  const float cosine = std::cos(angle), sine = std::sin(angle);
  const float step = cell.period / 4.0f / kSamplesPerPeriod;
  const float center_x = print.field.left + (column + 0.5f) * RidgeField::kCellSize;
  const float center_y = print.field.top + (row + 0.5f) * RidgeField::kCellSize;
  std::array<float, kSampleCount> profile{};  // Across the ridges, summed along them.
  for (int i = 0; i < kSampleCount; ++i) {
    const float across = (i - (kSampleCount - 1) / 2.0f) * step;
    for (const float along : {-4.0f, 0.0f, 4.0f}) {
      profile[i] += InterpolateGray(image, print, center_x + across * sine + along * cosine,
                                    center_y + across * cosine - along * sine);
    }
  }
  const auto get_mean_difference = [&](int lag) {
    float sum = 0;
    for (int i = lag; i < kSampleCount; ++i) sum += std::abs(profile[i] - profile[i - lag]);
    return sum / (kSampleCount - lag);
  };
  const float half_period = get_mean_difference(kSamplesPerPeriod / 2);
  const float whole_period = get_mean_difference(kSamplesPerPeriod);
  return (half_period - whole_period) / (half_period + whole_period + 1);
}

absl::Status CheckShowsOneFinger(const Image& image, const FingerprintFeatures& print) {
  float cell_count = 0;
  float period_sum = 0;
  float periodicity_sum = 0;
  for (int row = 0; row < print.field.row_count; ++row) {
    for (int column = 0; column < print.field.column_count; ++column) {
      const RidgeField::Cell cell = print.field.GetCell(column, row);
      if (cell.clarity == 0) continue;
      ++cell_count;
      period_sum += cell.period / 4.0f;
      periodicity_sum += ComputeCellPeriodicity(image, print, column, row);
    }
  }
  if (cell_count == 0) return absl::OkStatus();
  const float area = cell_count * kCellSide * kCellSide;
  const float scale = std::max(1.0f, period_sum / cell_count / kAdultPeriod);
  if (const float max_area = kMaxFingerArea * scale * scale; area > max_area) {
    return extract::NoFingerError(
        absl::StrFormat("the ridges cover %.0f square millimeters at %.0f ppi, like a palm or a "
                        "whole hand; the maximum for one finger is %.0f",
                        area, print.source_ppi_x, max_area));
  }
  const bool is_large_without_pose =
      area > kMinLargeArea && print.pose.uncertainty > kMaxKnownPoseUncertainty;
  if (periodicity_sum / cell_count <
      (is_large_without_pose ? kMinLargeAreaPeriodicity : kMinPeriodicity)) {
    return extract::NoFingerError(
        "the image shows edges or texture, like a photograph, but no periodic ridges");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<extract::ExtractionResult> ExtractSingleFinger(const Image& image,
                                                              float default_ppi) {
  ABSL_ASSIGN_OR_RETURN(extract::ExtractionResult extraction,
                        extract::ExtractPrint(image, default_ppi));
  ABSL_RETURN_IF_ERROR(CheckShowsOneFinger(image, extraction.print));
  return extraction;
}

}  // namespace whorl::sample

#include "matcher/compare/finger_template.h"

#include <absl/status/status_macros.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "matcher/compare/ridge_waves.h"
#include "matcher/print/print_codec.h"

namespace whorl::compare {
namespace {

using mcc::CylinderSet;
using print::DecodePrint;
using print::EncodePrint;
using print::FingerprintFeatures;
using print::kMaxPrintSide;
using print::Minutia;
using print::RidgeField;

// The stored period of a cell, in quarter pixels, saturates at this value.
constexpr int kSaturatedPeriod = 63;
// Below this second scale, enough cells are saturated to bias their mean.
constexpr int kMinUnsaturatedScale = 42;
// The ratio of ridge periods that cylinders tolerate.
constexpr float kMaxCylinderPeriodRatio = 1.1F;

// Returns `print` with its lengths multiplied by `scale` / kSecondScaleUnit, its ridge field
// translated to the origin, and neither pores nor a ridge map.
FingerprintFeatures RescaleWithoutMap(const FingerprintFeatures& print, int scale) {
  constexpr int kUnit = FingerprintFeatures::kSecondScaleUnit;
  const auto scale_length = [&](int length, int max_length) {
    return std::clamp((length * scale + kUnit / 2) / kUnit, 0, max_length);
  };
  constexpr int kMaxCellsPerSide = kMaxPrintSide / RidgeField::kCellSize;
  FingerprintFeatures scaled_print{
      .position = print.position,
      .width = scale_length(print.width, kMaxPrintSide),
      .height = scale_length(print.height, kMaxPrintSide),
      .quality = print.quality,
      .extractor_version = print.extractor_version,
      .pose = print.pose,
      .minutiae = print.minutiae,
      .field = {.column_count = scale_length(print.field.column_count, kMaxCellsPerSide),
                .row_count = scale_length(print.field.row_count, kMaxCellsPerSide)}};
  for (Minutia& minutia : scaled_print.minutiae) {
    minutia.x = scale_length(minutia.x - print.field.left, kMaxPrintSide - 1);
    minutia.y = scale_length(minutia.y - print.field.top, kMaxPrintSide - 1);
  }
  const auto get_source_index = [&](int cell) { return (cell * kUnit + kUnit / 2) / scale; };
  scaled_print.field.cells.reserve(static_cast<size_t>(scaled_print.field.column_count) *
                                   scaled_print.field.row_count);
  for (int row = 0; row < scaled_print.field.row_count; ++row) {
    for (int column = 0; column < scaled_print.field.column_count; ++column) {
      RidgeField::Cell cell = print.field.GetCell(get_source_index(column), get_source_index(row));
      const int min_period = cell.period == kSaturatedPeriod ? 4 * kMedianRidgePeriod : 0;
      cell.period = std::max(min_period, scale_length(cell.period, UINT8_MAX));
      scaled_print.field.cells.push_back(cell);
    }
  }
  return scaled_print;
}

FingerprintFeatures RescalePrint(const FingerprintFeatures& print, int scale) {
  FingerprintFeatures scaled_print = RescaleWithoutMap(print, scale);
  scaled_print.field.phases = ScaleRidgePhases(
      print.field, static_cast<float>(scale) / FingerprintFeatures::kSecondScaleUnit,
      scaled_print.field);
  return scaled_print;
}

int QuantizeScale(float factor) {
  return std::lrint(factor * FingerprintFeatures::kSecondScaleUnit);
}

// Returns the factor that maps `ridge_period` to the median, or nullopt if the cylinders
// tolerate the difference.
std::optional<float> GetNormalizingFactor(float ridge_period) {
  // The limits are those of a second scale, and bound the size of a malformed print's result.
  const float factor = std::clamp(kMedianRidgePeriod / ridge_period, 0.5F, 2.0F);
  if (std::max(factor, 1 / factor) <= kMaxCylinderPeriodRatio) return std::nullopt;
  return factor;
}

}  // namespace

const CylinderSet& FingerTemplate::cylinders() const {
  std::call_once(lazy_cylinders->once, [&] { lazy_cylinders->set = CylinderSet(print.minutiae); });
  return lazy_cylinders->set;
}

FingerTemplate MakeTemplate(FingerprintFeatures print) {
  std::vector<FingerTemplate> rescaled;
  if (print.second_scale != 0)
    rescaled.push_back(MakeTemplate(RescalePrint(print, print.second_scale)));
  const float ridge_period = ComputeRidgePeriod(print);
  FingerTemplate finger{
      .print = std::move(print), .rescaled = std::move(rescaled), .ridge_period = ridge_period};
  if (GetNormalizingFactor(ridge_period)) {
    finger.lazy_normalized_cylinders = std::make_shared<FingerTemplate::LazyCylinders>();
  }
  return finger;
}

FingerprintFeatures ScalePrint(const FingerprintFeatures& print, float factor) {
  return RescalePrint(print, QuantizeScale(factor));
}

FingerTemplate ScaleTemplate(const FingerTemplate& finger, float factor) {
  finger.cylinders();  // Computes the shared cylinders from the unscaled minutiae.
  return {.print = RescaleWithoutMap(finger.print, QuantizeScale(factor)),
          .ridge_period = finger.ridge_period * factor,
          .lazy_cylinders = finger.lazy_cylinders};
}

FingerTemplate NormalizeCylinders(const FingerTemplate& finger) {
  const std::shared_ptr<FingerTemplate::LazyCylinders>& normalized =
      finger.lazy_normalized_cylinders;
  if (normalized == nullptr) return finger;
  std::call_once(normalized->once, [&] {
    const int scale = QuantizeScale(GetNormalizingFactor(finger.ridge_period).value_or(1));
    normalized->set = CylinderSet(RescaleWithoutMap(finger.print, scale).minutiae);
  });
  return {.print = finger.print, .ridge_period = finger.ridge_period, .lazy_cylinders = normalized};
}

float ComputeRidgePeriod(const FingerprintFeatures& print) {
  if (print.second_scale != 0 && print.second_scale < kMinUnsaturatedScale) {
    return kMedianRidgePeriod * FingerprintFeatures::kSecondScaleUnit / print.second_scale;
  }
  int64_t period_sum = 0, weight_sum = 0;
  for (const RidgeField::Cell cell : print.field.cells) {
    period_sum += int64_t{cell.clarity} * cell.period;
    weight_sum += cell.clarity;
  }
  return period_sum == 0 ? kMedianRidgePeriod : period_sum / (4.0F * weight_sum);
}

std::string EncodeTemplate(const FingerTemplate& finger) {
  std::string bytes;
  EncodePrint(finger.print, bytes);
  bytes.push_back(CylinderSet::kVersion);
  finger.cylinders().Encode(bytes);
  return bytes;
}

absl::StatusOr<FingerTemplate> DecodeTemplate(std::string_view bytes) {
  ABSL_ASSIGN_OR_RETURN(FingerprintFeatures print, DecodePrint(bytes));
  FingerTemplate finger = MakeTemplate(std::move(print));
  if (!bytes.starts_with(CylinderSet::kVersion)) return finger;
  CylinderSet cylinders;
  if (!cylinders.Decode(bytes.substr(1), finger.print.minutiae.size())) {
    return absl::DataLossError(absl::StrCat("template cylinders are corrupt: ", bytes.size() - 1,
                                            " bytes for ", finger.print.minutiae.size(),
                                            " minutiae"));
  }
  std::call_once(finger.lazy_cylinders->once,
                 [&] { finger.lazy_cylinders->set = std::move(cylinders); });
  return finger;
}

}  // namespace whorl::compare

#include "matcher/extract/extractor.h"

#include <absl/status/status_macros.h>
#include <absl/strings/cord.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

#include "matcher/extract/defects.h"
#include "matcher/extract/features.h"
#include "matcher/extract/pose.h"
#include "matcher/extract/resample.h"
#include "matcher/extract/ridge_map.h"
#include "matcher/extract/ridge_phases.h"
#include "matcher/extract/sharpness.h"
#include "matcher/extract/working_scale.h"
#include "matcher/pores/detection.h"

namespace whorl::extract {
namespace {

using pores::FindPores;
using print::FingerprintFeatures;
using print::Image;
using print::kMaxPrintSide;
using print::kMinPorePpi;
using print::kPrintPpi;
using print::Minutia;
using print::Pore;
using print::RidgeField;

// Increment whenever the same image would produce different features.
constexpr int kExtractorVersion = 3;

constexpr std::string_view kNoFingerPayloadUrl = "whorl.extract/no_finger";

// A closed range of ridge periods, in pixels at 500 ppi.
struct PeriodRange {
  float min_period, max_period;

  bool Contains(float period) const { return period >= min_period && period <= max_period; }
};

// A resolution is accepted if it implies a period in this range: from a newborn's to the coarsest
// adult's, with a margin for a resolution error.
constexpr PeriodRange kAcceptedPeriods = {3.8F, 20};
// Outside this range, a resolution other than 500 ppi is more likely to be wrong than right.
constexpr PeriodRange kPlausiblePeriods = {5.5F, 13.2F};
// Ridges near the joint are wider, and a small print may show only those. The area limit excludes a
// finger scanned at twice the stated resolution, which appears large.
constexpr PeriodRange kPlausibleJointPeriods = {5.5F, 15.5F};
constexpr float kMaxJointArea = 150;  // In square millimeters.
// If the given resolution is implausible, 500 ppi is used instead when it yields a period in this
// range.
constexpr PeriodRange kAdultPeriods = {7, 12};

// Comparison tolerates a scale error of 1/6, but ridge periods vary more than that between people,
// so the period cannot detect every wrong resolution. Outside these ranges a print gets a second
// scale that maps its period to the median. 10% of the public prints are outside the first range,
// and 1% outside the second.
constexpr PeriodRange kSingleScalePeriodsIfAssumed = {7.3F, 10.3F};
constexpr PeriodRange kSingleScalePeriodsIfStated = {6.6F, 11.5F};
constexpr int kMaxSecondScale = 2 * FingerprintFeatures::kSecondScaleUnit - 1;

// Only small prints exceed this orientation coherence.
constexpr float kMaxFingerCoherence = 0.96F;

// Within this relative distance of 500 ppi, resampling would add more blur than it removes error.
constexpr float kResolutionTolerance = 0.01F;

// A print of lower quality is extracted again, with more effort.
constexpr int kMinSinglePassQuality = 75;

// At or above this quality, contact defects are not reported.
constexpr int kMinGoodQuality = 60;
// Working scanners measure at least 0.10. A Gaussian blur of 1.5 pixels brings most of them below
// this value.
constexpr float kMinSharpness = 0.08F;

// An image of `width` by `height` pixels at 500 ppi, from a source at `ppi_x` by `ppi_y`.
struct NormalizedImage {
  float ppi_x = 0;
  float ppi_y = 0;
  int width = 0;
  int height = 0;
  WorkingImage working;
  bool uses_stated_ppi = false;  // Whether the resolution comes from the source.
};

absl::StatusOr<NormalizedImage> NormalizeImage(const Image& source, float ppi_x, float ppi_y) {
  const auto scale_side = [](int source_side, float& ppi) {
    if (std::abs(ppi / kPrintPpi - 1) < kResolutionTolerance) ppi = kPrintPpi;
    return std::max(1L, std::lrint(source_side * (kPrintPpi / ppi)));
  };
  const int64_t width = scale_side(source.width, ppi_x), height = scale_side(source.height, ppi_y);
  if (std::max(width, height) >= kMaxPrintSide - 2 * RidgeField::kCellSize) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the image is over 16 inches long at a resolution of %.0f ppi, which "
                        "exceeds the maximum print size",
                        ppi_x));
  }
  return NormalizedImage{.ppi_x = ppi_x,
                         .ppi_y = ppi_y,
                         .width = static_cast<int>(width),
                         .height = static_cast<int>(height),
                         .working = ComputeWorkingImage(source, width, height)};
}

bool HasPlausiblePeriod(const WorkingImage& working) {
  const float area = working.map.ComputeFingerArea() / (working.scale * working.scale);
  return (area < kMaxJointArea ? kPlausibleJointPeriods : kPlausiblePeriods)
      .Contains(working.period);
}

// Other patterns, such as pen strokes, also resemble ridges at some scale, but rarely have as many
// reliable minutiae.
bool ShowsFingerprint(const RidgeMap& map) {
  constexpr int kMinReliableQuality = 70, kMinReliableCount = 5;
  return std::ranges::count_if(FindMinutiae(map), [](const Minutia& minutia) {
           return minutia.quality >= kMinReliableQuality;
         }) >= kMinReliableCount;
}

absl::Status ResolutionError(const NormalizedImage& normalized) {
  const float estimated_ppi = normalized.ppi_x * normalized.working.period / kMedianPeriod;
  const float rounding_step = estimated_ppi < 300 ? 10 : 50;
  return absl::InvalidArgumentError(
      absl::StrFormat("the %s resolution is %.0f ppi, but the ridge spacing suggests about %.0f "
                      "ppi; if the image is a fingerprint, specify its actual resolution",
                      normalized.uses_stated_ppi ? "stated" : "assumed", normalized.ppi_x,
                      rounding_step * std::round(estimated_ppi / rounding_step)));
}

// The ridge period varies too much between people to estimate a resolution, but it can reveal a
// wrong one. The only safe correction is to 500 ppi, the resolution of nearly all scanners.
absl::StatusOr<NormalizedImage> NormalizeWithResolutionCheck(const Image& image,
                                                             float default_ppi) {
  const bool has_stated_ppi = image.ppi_x > 0 && image.ppi_y > 0;
  absl::StatusOr<NormalizedImage> normalized =
      NormalizeImage(image, has_stated_ppi ? image.ppi_x : default_ppi,
                     has_stated_ppi ? image.ppi_y : default_ppi);
  if (normalized.ok()) normalized->uses_stated_ppi = has_stated_ppi;
  if (normalized.ok() && HasPlausiblePeriod(normalized->working)) return normalized;
  if (!normalized.ok() || normalized->ppi_x != kPrintPpi || normalized->ppi_y != kPrintPpi) {
    absl::StatusOr<NormalizedImage> fallback = NormalizeImage(image, kPrintPpi, kPrintPpi);
    if (fallback.ok() && kAdultPeriods.Contains(fallback->working.period)) return fallback;
  }
  ABSL_RETURN_IF_ERROR(normalized.status());
  if (normalized->working.period == 0) return NoFingerError("the image shows no ridge detail");
  if (!ShowsFingerprint(normalized->working.map)) {
    return NoFingerError(absl::StrFormat(
        "the image shows no ridge detail at a resolution of %.0f ppi, and too few minutiae at "
        "other resolutions",
        normalized->ppi_x));
  }
  if (kAcceptedPeriods.Contains(normalized->working.period)) return normalized;
  return ResolutionError(*normalized);
}

int ComputeSecondScale(const NormalizedImage& normalized) {
  const PeriodRange range =
      normalized.uses_stated_ppi ? kSingleScalePeriodsIfStated : kSingleScalePeriodsIfAssumed;
  const float period = normalized.working.period;
  if (range.Contains(period)) return 0;
  return std::min<int>(std::lrint(FingerprintFeatures::kSecondScaleUnit * kMedianPeriod / period),
                       kMaxSecondScale);
}

// Sets the minutiae, ridge field, pose and quality of `print`, at the scale of `working`.
void ReadFeatures(const WorkingImage& working, FingerprintFeatures& print) {
  print.minutiae = FindMinutiae(working.map);
  std::erase_if(print.minutiae, [&](const Minutia& minutia) {
    return minutia.x >= working.image.width || minutia.y >= working.image.height;
  });
  print.field = BuildRidgeField(working.map);
  print.pose = EstimatePose(print.field);
  print.quality = ComputeQuality(print);
}

// Converts the minutiae and ridge field of `print` from the scale of `working` to 500 ppi.
void ConvertToNominalScale(const WorkingImage& working, FingerprintFeatures& print) {
  if (working.scale == 1) return;
  const auto convert_coordinate = [&](int coordinate, int side) {
    return std::min<int>((coordinate + 0.5F) / working.scale, side - 1);
  };
  for (Minutia& minutia : print.minutiae) {
    minutia.x = convert_coordinate(minutia.x, print.width);
    minutia.y = convert_coordinate(minutia.y, print.height);
  }
  print.field = BuildRidgeField(working.map, working.scale);
}

}  // namespace

absl::Status NoFingerError(std::string_view detail) {
  absl::Status status = absl::InvalidArgumentError(absl::StrCat("no finger: ", detail));
  status.SetPayload(kNoFingerPayloadUrl, absl::Cord());
  return status;
}

bool IsNoFingerError(const absl::Status& status) {
  return status.GetPayload(kNoFingerPayloadUrl).has_value();
}

absl::StatusOr<ExtractionResult> ExtractPrint(const Image& image, float default_ppi) {
  ABSL_ASSIGN_OR_RETURN(NormalizedImage normalized,
                        NormalizeWithResolutionCheck(image, default_ppi));
  WorkingImage& working = normalized.working;
  if (working.map.ComputeFingerArea() > kMaxJointArea &&
      working.map.ComputeCoherence() > kMaxFingerCoherence) {
    return NoFingerError(
        "the image shows straight lines without minutiae, such as a scanner's streaks");
  }
  FingerprintFeatures print{.width = normalized.width,
                            .height = normalized.height,
                            .source_ppi_x = normalized.ppi_x,
                            .source_ppi_y = normalized.ppi_y,
                            .ppi_assumed = !normalized.uses_stated_ppi,
                            .second_scale = ComputeSecondScale(normalized),
                            .extractor_version = kExtractorVersion};
  ReadFeatures(working, print);
  if (print.quality < kMinSinglePassQuality) {
    working.map = ComputeRidgeMap(working.image, Effort::kHigh);
    ReadFeatures(working, print);
  }
  ConvertToNominalScale(working, print);
  print.field.phases = ComputeRidgePhases(working.map, working.scale, print.field);
  if (std::min(normalized.ppi_x, normalized.ppi_y) >= kMinPorePpi) {
    print.pores = FindPores(
        ResampleImage(image, print.width * Pore::kScale, print.height * Pore::kScale), print.field);
  }

  // The sharpness index depends on the pixel size, so an oversampled image would appear blurred.
  const Image& sharpness_image = working.image.width < image.width ? working.image : image;
  ExtractionResult extraction{.print = std::move(print),
                              .sharpness = ComputeTopSharpeningIndex(sharpness_image)};
  if (!CheckMatchable(extraction.print).ok() || extraction.print.quality < kMinGoodQuality) {
    extraction.defects = FindContactDefects(working.image, working.map);
  }
  if (extraction.sharpness.value_or(1) < kMinSharpness) {
    extraction.defects.push_back(Defect::kOutOfFocus);
  }
  ABSL_RETURN_IF_ERROR(CheckMatchable(extraction.print, extraction.defects));
  return extraction;
}

}  // namespace whorl::extract

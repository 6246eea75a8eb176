#include "matcher/index/scales.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "matcher/compare/finger_template.h"

namespace whorl::index {
namespace {

using print::FingerprintFeatures;

// These are natural logarithms of ratios of ridge periods.
constexpr float kBandSpacing = 0.16F;
constexpr float kMaxPlausibleDeviation = 0.27F;  // From the median period.
constexpr float kMaxToleratedDeviation = 0.13F;  // From the center of a band.

// Returns the factor that corrects the resolution of `features`, or nullopt if that is plausible.
std::optional<float> FindCorrectingScale(const FingerprintFeatures& features) {
  if (features.second_scale != 0) {
    return 1.0F * features.second_scale / FingerprintFeatures::kSecondScaleUnit;
  }
  const float factor = ComputeNormalizingScale(features);
  if (std::abs(std::log(factor)) <= kMaxPlausibleDeviation) return std::nullopt;
  return factor;
}

PeriodBand FindPeriodBand(const FingerprintFeatures& features, float factor) {
  if (features.field.empty()) return PeriodBand::kUnknown;
  const float deviation = std::log(factor / ComputeNormalizingScale(features));
  if (std::abs(deviation) <= kBandSpacing / 2) return PeriodBand::kMedian;
  return deviation < 0 ? PeriodBand::kShort : PeriodBand::kLong;
}

}  // namespace

float ComputeNormalizingScale(const FingerprintFeatures& features) {
  if (features.field.empty()) return 1;
  // The upper limit keeps scaled coordinates within 16 bits.
  return std::clamp(compare::kMedianRidgePeriod / compare::ComputeRidgePeriod(features), 0.2F,
                    2.0F);
}

std::vector<ReferenceScale> GetReferenceScales(const FingerprintFeatures& features) {
  std::vector<ReferenceScale> scales = {{FindPeriodBand(features, 1), 1}};
  if (const std::optional<float> factor = FindCorrectingScale(features)) {
    scales.emplace_back(FindPeriodBand(features, *factor), *factor);
  }
  return scales;
}

std::vector<ProbeScale> GetProbeScales(const FingerprintFeatures& features) {
  const auto all_bands = std::bitset<kPeriodBandCount>().set();
  std::vector<ProbeScale> scales = {{all_bands, 1}};
  const std::optional<float> correcting_scale = FindCorrectingScale(features);
  if (correcting_scale) scales.emplace_back(all_bands, *correcting_scale);
  if (features.field.empty()) return scales;
  const float normalizing_scale = ComputeNormalizingScale(features);
  for (const PeriodBand band : {PeriodBand::kShort, PeriodBand::kMedian, PeriodBand::kLong}) {
    const float factor =
        normalizing_scale * std::exp(kBandSpacing * (std::to_underlying(band) - 1));
    const auto is_tolerated = [&](float other) {
      return std::abs(std::log(factor / other)) <= kMaxToleratedDeviation;
    };
    if (is_tolerated(1) || is_tolerated(correcting_scale.value_or(1))) continue;
    ProbeScale& scale = scales.emplace_back(0, factor, !correcting_scale);
    scale.bands.set(std::to_underlying(band));
    scale.bands.set(std::to_underlying(PeriodBand::kUnknown), band == PeriodBand::kMedian);
  }
  return scales;
}

}  // namespace whorl::index

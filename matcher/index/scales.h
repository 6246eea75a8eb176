#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "matcher/print/print.h"

// Codes tolerate a scale error of about 10%. Most mated prints agree much better in their stated
// scales than in their ridge periods, so references are indexed as they are, in bands of periods.
// To cover a wrong resolution or a child's growth, a probe is also rescaled to each distant band.
namespace whorl::index {

enum class PeriodBand : uint8_t { kShort, kMedian, kLong, kUnknown };
inline constexpr int kPeriodBandCount = 4;

// Returns the factor that gives `features` the median ridge period, or 1 without a ridge field.
float ComputeNormalizingScale(const print::FingerprintFeatures& features);

struct ReferenceScale {
  PeriodBand band = PeriodBand::kUnknown;
  float factor = 1;  // Multiplies the print's lengths.
};

// Returns the scales at which `features` is indexed: 1, and another if its resolution is in doubt.
std::vector<ReferenceScale> GetReferenceScales(const print::FingerprintFeatures& features);

struct ProbeScale {
  std::bitset<kPeriodBandCount> bands;  // Of the references that are compared.
  float factor = 1;
  bool is_unlikely = false;  // True if the print itself gives no reason to doubt its resolution.
};

// Returns the scales at which `features` is searched. The first is 1.
std::vector<ProbeScale> GetProbeScales(const print::FingerprintFeatures& features);

}  // namespace whorl::index

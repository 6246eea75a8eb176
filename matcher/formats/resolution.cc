#include "matcher/formats/resolution.h"

#include <cmath>

#include "matcher/formats/limits.h"
#include "matcher/print/print.h"

namespace whorl::formats {
namespace {

using print::kPrintPpi;

// Rounds `ppi` to a multiple of 500 that is within 0.5%. Integer densities per centimeter or meter
// only approximate 500 and 1000 ppi.
float SnapToStandardPpi(float ppi) {
  const float standard_ppi = std::round(ppi / kPrintPpi) * kPrintPpi;
  return std::abs(ppi - standard_ppi) <= 0.005f * standard_ppi ? standard_ppi : ppi;
}

}  // namespace

Resolution MakeResolutionFromPpi(float x, float y) {
  const auto is_valid = [](float ppi) { return ppi >= kMinPpi && ppi <= kMaxPpi; };
  if (y == 0) y = x;
  if (!is_valid(x) || !is_valid(y)) return {};
  return {SnapToStandardPpi(x), SnapToStandardPpi(y)};
}

Resolution MakeResolutionFromPpcm(float x, float y) {
  // Some encoders write pixels per inch in this field; no sensor has 500 or 1000 per centimeter.
  if (x == kPrintPpi || x == 2 * kPrintPpi) return MakeResolutionFromPpi(x, y);
  return MakeResolutionFromPpi(x * 2.54f, y * 2.54f);
}

Resolution MakeResolutionFromScaleUnit(int scale_unit, float x, float y) {
  if (scale_unit == 1) return MakeResolutionFromPpi(x, y);
  return scale_unit == 2 ? MakeResolutionFromPpcm(x, y) : Resolution{};
}

Resolution MakeResolutionFromImageTag(bool is_metric, float x, float y) {
  const Resolution exact = is_metric ? MakeResolutionFromPpcm(x, y) : MakeResolutionFromPpi(x, y);
  return {std::round(exact.x), std::round(exact.y)};
}

}  // namespace whorl::formats

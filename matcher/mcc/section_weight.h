#pragma once

#include <cmath>
#include <numbers>

#include "matcher/print/angle.h"

namespace whorl::mcc {

// Returns the mass of a Gaussian with mean `angle` (in Angle units) and standard deviation `sigma`
// (in radians) that falls in one section of a cylinder: equations 3.1, 3.8 and 3.11 of Ferrara's
// thesis.
inline float ComputeSectionWeight(int angle, int section_index, int section_count, float sigma) {
  using print::kPi;
  const float height = 2 * kPi / section_count;
  const float offset =
      std::remainder(-kPi + (section_index + 0.5F) * height - print::ToRadians(angle), 2 * kPi);
  const float scale = 1 / (sigma * std::numbers::sqrt2_v<float>);
  return (std::erf((offset + height / 2) * scale) - std::erf((offset - height / 2) * scale)) / 2;
}

}  // namespace whorl::mcc

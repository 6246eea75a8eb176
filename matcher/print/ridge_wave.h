#pragma once

#include <algorithm>
#include <cstdint>

#include "matcher/print/geometry.h"
#include "matcher/print/print.h"

// The meaning of RidgeField::phases. Near a sample at point s, the ridges are the plane wave
// cos(phase + k . (p - s)), which is 1 on a ridge and -1 in a valley. The wave vector k is that of
// the sample's cell. Phases are in Angle units.
namespace whorl::print {

// Returns the unit vector across the ridges of `cell`.
inline Point GetRidgeNormal(RidgeField::Cell cell) {
  return GetUnitVector(cell.orientation + kFullCircle / 4);
}

// Returns the length of the wave vector of `cell`, in Angle units per pixel.
inline float GetWaveNumber(RidgeField::Cell cell) {
  return 4.0F * kFullCircle / std::max<int>(cell.period, 1);
}

// Returns the point of the sample at (`column`, `row`) of `field.phases`, in print pixels.
inline Point GetPhasePoint(const RidgeField& field, int column, int row) {
  return {field.left + (column + 0.5F) * RidgeField::kPhaseStep - 0.5F,
          field.top + (row + 0.5F) * RidgeField::kPhaseStep - 0.5F};
}

// Returns the stored value, from 1 to kPhaseCount, that is nearest to `phase`.
inline uint8_t EncodePhase(Angle phase) {
  constexpr int kCount = RidgeField::kPhaseCount;
  return 1 + (phase * kCount + kFullCircle / 2) / kFullCircle % kCount;
}

// Inverts EncodePhase. `value` must not be 0.
inline float DecodePhase(uint8_t value) {
  return (value - 1) * (float{kFullCircle} / RidgeField::kPhaseCount);
}

}  // namespace whorl::print

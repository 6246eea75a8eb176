#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "matcher/print/plane.h"
#include "matcher/print/ridge_wave.h"

namespace whorl::compare {

// A print's ridge map, decoded for evaluation at any point.
class RidgeWaves {
 public:
  struct Wave {
    print::Point normal;
    float wave_number = 0;  // In Angle units per pixel.
    // The cell's clarity, from 0 to 1, times its ridge density relative to the median finger's.
    float reliability = 0;
  };

  struct Sample {
    float phase = 0;  // In Angle units; not reduced to one circle.
    float reliability = 0;
  };

  // `field` must have a ridge map, and outlive this object.
  explicit RidgeWaves(const print::RidgeField& field);

  // One wave per cell of the field.
  const print::Plane<Wave>& waves() const { return waves_; }

  // Returns the phase at `point`, in print pixels, of the wave whose normal is within 90 degrees of
  // `direction`. Returns nullopt where the map is unknown.
  std::optional<Sample> GetSample(print::Point point, print::Point direction) const {
    constexpr float kStep = print::RidgeField::kPhaseStep;
    const float x = (point.x - field_.left + 0.5F) * (1 / kStep);
    const float y = (point.y - field_.top + 0.5F) * (1 / kStep);
    if (!(x >= 0 && y >= 0 && x < 2 * waves_.width && y < 2 * waves_.height)) return std::nullopt;
    const int column = x, row = y;
    const uint8_t value = field_.phases[row * 2 * waves_.width + column];
    if (value == 0) return std::nullopt;
    const Wave& wave = waves_.at(column >> 1, row >> 1);
    const float distance =
        kStep * print::ComputeDotProduct(wave.normal, {x - column - 0.5F, y - row - 0.5F});
    // Reversing the normal negates the phase.
    const float sign = std::copysign(1.0F, print::ComputeDotProduct(wave.normal, direction));
    return Sample{sign * (print::DecodePhase(value) + wave.wave_number * distance),
                  wave.reliability};
  }

 private:
  const print::RidgeField& field_;
  print::Plane<Wave> waves_;
};

// Returns the phases for `scaled`: the field `source`, translated to the origin and with its
// lengths multiplied by `factor`. Empty if `source` has no ridge map.
std::vector<uint8_t> ScaleRidgePhases(const print::RidgeField& source, float factor,
                                      const print::RidgeField& scaled);

}  // namespace whorl::compare

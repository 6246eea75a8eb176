#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "matcher/tools/synth/random_generator.h"
#include "matcher/tools/synth/smooth_noise.h"

namespace whorl::synth {

// The size of a synthetic finger pad, in pixels at 500 ppi. The fingertip is at the top.
inline constexpr int kPadWidth = 512;
inline constexpr int kPadHeight = 640;

enum class PatternClass : uint8_t { kArch, kTentedArch, kLeftLoop, kRightLoop, kWhorl };

// The ridge orientation and ridge period fields of one random finger.
//
// Ridges form arches over the crease of the distal joint. Each core adds half a rotation to that
// field and each delta subtracts half a rotation; their mirror images below the crease keep the
// ridges at the crease horizontal.
class RidgeFlow {
 public:
  explicit RidgeFlow(RandomGenerator& random);

  PatternClass pattern() const { return pattern_; }

  // Returns the ridge orientation at a pad pixel, in radians modulo pi, counterclockwise on screen.
  float ComputeOrientation(float x, float y) const;

  // Returns the distance between adjacent ridges at a pad pixel, in pixels.
  float ComputePeriod(float x, float y) const;

 private:
  // Coordinates relative to the center of the crease, with y pointing up.
  using Point = std::complex<float>;

  void GenerateSingularPoints(RandomGenerator& random);

  PatternClass pattern_;
  float center_height_;  // The distance from the crease to the pattern's center.
  float arch_half_width_;
  float arch_steepness_;
  float peak_sharpness_ = 0;  // The central rise of an arch that has no singular points.
  float spiral_angle_ = 0;    // The rotation of a whorl's center, in radians.
  float period_;
  std::vector<Point> cores_;
  std::vector<Point> deltas_;
  SmoothNoise orientation_noise_;
  SmoothNoise period_noise_;
};

}  // namespace whorl::synth

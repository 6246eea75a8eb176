#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace whorl::print {

inline constexpr float kPi = std::numbers::pi_v<float>;

// A direction in units of 360/256 degrees, as in ISO 19794-2: 0 points right, and values increase
// counterclockwise on screen. With y pointing down, the unit vector is (cos, -sin). Arithmetic
// wraps modulo 256.
using Angle = uint8_t;

// 360 degrees in Angle units.
inline constexpr int kFullCircle = 256;

constexpr float ToRadians(int angle) { return angle * (2 * kPi / kFullCircle); }

// Returns the Angle nearest to `radians`, modulo 360 degrees.
inline Angle ToAngle(float radians) {
  return static_cast<Angle>(std::lrint(radians * (kFullCircle / (2 * kPi))));
}

// Returns the signed rotation from `b` to `a` in Angle units, in [-128, 127].
constexpr int SubtractAngles(int a, int b) { return ((a - b + 128) & 255) - 128; }

}  // namespace whorl::print

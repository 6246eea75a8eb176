#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "matcher/print/plane.h"

namespace whorl::sample {

// The coordinate system of a rotated hand: `across` increases to its right and `along` toward the
// wrist. The unit is a cell of the ridge presence map, and the origin is the map's top left corner.
class HandFrame {
 public:
  explicit HandFrame(float rotation) : cos_(std::cos(rotation)), sin_(std::sin(rotation)) {}

  std::pair<float, float> ToHand(float x, float y) const {
    return {x * cos_ - y * sin_, x * sin_ + y * cos_};
  }
  std::pair<float, float> ToMap(float across, float along) const {
    return {across * cos_ + along * sin_, along * cos_ - across * sin_};
  }

 private:
  float cos_;
  float sin_;
};

// The bounding box of a fingertip, in HandFrame coordinates.
struct Fingertip {
  float center_across = 0;  // The `across` coordinate of the finger's axis.
  float tip_along = 0;      // The `along` coordinate of the tip.
  float width = 0;
  float length = 0;
  float score = 0;  // 1 for a box full of ridges with none beside it or beyond its tip.
};

struct HandLayout {
  float rotation = 0;              // Radians, counterclockwise on screen; 0 points up.
  std::vector<Fingertip> fingers;  // From left to right.
  float score = 0;                 // Higher is better; meaningful only relative to other layouts.

  // Returns a positive value if four fingers have the shape of a right hand, a negative value for a
  // left hand, and 0 for any other finger count. A magnitude of 1 or more is conclusive.
  float ComputeHandedness() const;
};

// Returns the highest-scoring row of up to `max_finger_count` adjacent, parallel fingertips in the
// ridge presence map `presence`. The layout has no fingers if none is detected.
HandLayout FindHandLayout(const print::Plane<float>& presence, int max_finger_count);

}  // namespace whorl::sample

#pragma once

#include <vector>

#include "matcher/print/plane.h"

namespace whorl::training {

// A ground-truth minutia, in the binary layout that examples.py reads.
struct MinutiaLabel {
  float x, y;
  float direction;  // In radians, clockwise on screen.
  float type;       // 1 for a ridge ending, 2 for a bifurcation, 0 for an unused element.
};

// Returns the ridge endings and then the bifurcations of the noise-free `relief`, in which ridges
// are non-negative. Omits minutiae near the border.
std::vector<MinutiaLabel> LabelMinutiae(const print::Plane<float>& relief);

}  // namespace whorl::training
